"""Run in the peers' environment: estimate incidence, AUC and Cox's coefficient from a file of loans."""

import json
import sys

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from sksurv.metrics import cumulative_dynamic_auc
from sksurv.nonparametric import cumulative_incidence_competing_risks
from sksurv.util import Surv

loans = np.load(sys.argv[1])
months, events, watched, scores, at = (loans[name] for name in ("months", "events", "watched", "scores", "at"))
times, incidence = cumulative_incidence_competing_risks(events, months)
places = np.searchsorted(times, at, "right") - 1
# A repaid loan is known not to default for as long as it could have been watched. It is censored after the month.
followed = Surv.from_arrays(events == 1, np.where(events == 1, months, watched + 0.5))
frame = pd.DataFrame({"months": months, "bad": events == 1, "score": scores})[months > 0]
cox = CoxPHFitter().fit(frame, "months", "bad").summary.loc["score"]
found = {
    "defaults": {"scikit-survival": incidence[1][places].tolist()},
    "repayments": {"scikit-survival": incidence[2][places].tolist()},
    "AUC": {"scikit-survival": cumulative_dynamic_auc(followed, followed, scores, at)[0].tolist()},
    "Cox": f"{cox['coef']:.3f} ({cox['coef lower 95%']:.3f} to {cox['coef upper 95%']:.3f})",
}
print(json.dumps(found))
