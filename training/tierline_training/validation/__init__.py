"""Work with a finished bundle on another book: validate it there, or recalibrate it to it."""
