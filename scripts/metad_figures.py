"""Supplementary Fig. 5 of Rouault, Dayan and Fleming (2019), from the authors' Exp3.mat.

The file is DATA/Exp3.mat in the GitHub repository marionrouault/RouaultDayanFleming (MIT licence).
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.io import loadmat

from metajax import metad
from metajax.plots import style

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("exp3", type=Path)
parser.add_argument("--out", type=Path, required=True)
options = parser.parse_args()

stored = loadmat(options.exp3, simplify_cells=True)["Exp3"]
choice = stored["T2chperser"][:, 5] - stored["T1chperser"][:, 5]
tables = [
    metad.from_vectors(*(np.stack(stored[f"nR_S{s}_{level}"]) for s in "12")) for level in "ED"
]
# Each measure is the mean over the easy and the difficult table.
separate = sum(metad.fit(table).subjects[["m_ratio", "auroc2"]] for table in tables) / 2
pooled = (
    sum(metad.fit(x, method="hierarchical", prior="2018").subjects["m_ratio"] for x in tables) / 2
)
everyone, positive = np.full(len(choice), True), separate["m_ratio"] > 0
measures = [
    ("a", "M-ratio by MLE, if positive", separate["m_ratio"], positive),
    ("", "M-ratio by MLE, all", separate["m_ratio"], everyone),
    ("b", "AUROC2", separate["auroc2"], everyone),
    ("c", "Hierarchical M-ratio", pooled, everyone),
]

figure, panels = style.panels(6)
for axes, (letter, name, values, kept) in zip(panels, measures, strict=False):
    x, y = values[kept], choice[kept].round(6)
    line, rank = stats.linregress(x, y), stats.spearmanr(x, y).statistic
    axes.plot(x, y, "o", color=style.PURPLE, markersize=3)
    axes.axline((x.mean(), y.mean()), slope=line.slope, color=style.GREY)
    title = f"r = {line.rvalue:.2f}, ρ = {rank:.2f}"
    style.label_panel(axes, letter, title, f"{name} (N = {len(x)})", "Preference for the easy task")
    print(f"{name}: {title}")

for axes, (name, spread) in zip(
    panels[4:], {"One M-ratio": 0.0, "Varied M-ratios": 0.3}.items(), strict=True
):
    result = metad.recover(experiments=1, hierarchical=True, log_m_ratio_sd=spread)
    errors = result.recovery.query("parameter == 'meta_d'").set_index("method")["rmse"]
    for method, colour in {"mle": style.ORANGE, "hierarchical": style.BLUE}.items():
        rows = result.estimates.query("parameter == 'meta_d' and method == @method")
        label = f"{method}: RMSE {errors[method]:.2f}"
        axes.plot(rows["true"], rows["estimate"], "o", color=colour, markersize=2.5, label=label)
        print(f"{name}, {label}")
    axes.axline((1, 1), slope=1, color=style.GREY, linewidth=0.8)
    axes.margins(y=0.2)
    axes.legend(loc="upper left", frameon=False, fontsize=style.TEXT_SIZE - 2)
    style.label_panel(axes, "d", name, "True meta-d'", "Fitted meta-d'")

options.out.mkdir(parents=True, exist_ok=True)
figure.savefig(options.out / "metad_supplementary_5.png", dpi=300)
