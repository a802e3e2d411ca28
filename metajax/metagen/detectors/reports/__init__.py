"""`report.html`: a result as one page that opens offline, on which its questions are answered."""
