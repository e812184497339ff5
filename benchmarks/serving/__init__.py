"""POST /score beside other model servers, on the same model, applicants and cores."""
