"""The figures that Berke et al. (2020) report, for 5 categories and 75 scenes."""

CATEGORIES, SCENES = 5, 75

ACCURACY = {
    "online_first": 0.766,
    "online_40": 0.849,
    "online_last": 0.854,
    "retrospective": 0.856,
    "lesioned": 0.807,
    "thresholding": 0.803,
    "chance": 0.08,
}
MSE_AFTER_40 = {"false_alarm": 0.0018, "miss": 0.0033}
PEAK_LEAD = {"retrospective": 0.589, "thresholding": 0.192}
"""The two accuracies at the noise where Figure 2D peaks."""
