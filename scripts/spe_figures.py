"""Figures of Rouault, Dayan and Fleming (2019), from the tables that spe_tables.py writes.

Draws Supplementary Figs. 1 and 4a-e and the behaviour of Experiments 2 and 3, and prints the
figures that the manual quotes, among them the paper's check with a Beta(1, 1) prior.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from metajax import plots, spe
from metajax.plots import style
from metajax.spe.designs import DURATIONS, PAIRINGS


def perceptual_module(k_ch, k_conf):
    figure = Figure(figsize=(style.PAGE_WIDTH, 2.5), layout="constrained")
    evidence, confidence = figure.subplots(1, 2)
    x = np.linspace(-4, 4, 401)
    for name, delta, colour in [("Easy", 60, style.GREEN), ("Hard", 24, style.ORANGE)]:
        for side, line in [(-1, "--"), (1, "-")]:
            density = stats.norm.pdf(x, side * k_ch * delta)
            evidence.plot(x, density, line, color=colour, label=f"{name}, d = {side}")
        confidence.plot(x, 1 / (1 + np.exp(-2 * k_conf * delta * abs(x))), color=colour, label=name)
    evidence.set_ylim(top=0.62)
    evidence.axvline(0, color=style.GREY, linewidth=0.8)
    style.label_panel(evidence, "a", "The choice is the sign of X", "Evidence X", "Density")
    style.label_panel(confidence, "", "Confidence grows with |X|", "Evidence X", "Confidence")
    for axes in (evidence, confidence):
        axes.legend(loc="upper center", ncols=2, frameon=False, fontsize=style.TEXT_SIZE - 1)
    return figure


def posteriors(blocks):
    """One subject's beliefs at the end of each kind of block."""
    figure = Figure(figsize=(style.PAGE_WIDTH, 6.5), layout="constrained")
    grid = figure.subplots(len(PAIRINGS), len(DURATIONS), sharex=True, sharey=True)
    x = np.linspace(0, 1, 201)
    for block in blocks.itertuples():
        axes = grid[block.pairing - 1, DURATIONS.index(block.duration)]
        beliefs = (block.alpha1, block.beta1), (block.alpha2, block.beta2)
        for belief, (delta, feedback) in zip(beliefs, PAIRINGS[block.pairing - 1], strict=True):
            colour = style.GREEN if delta == 60 else style.ORANGE
            axes.plot(x, stats.beta.pdf(x, *belief), "-" if feedback else "--", color=colour)
        style.label_panel(axes, "", f"{block.duration} trials" if block.pairing == 1 else "")
    figure.supxlabel("Believed accuracy. Green: easy; orange: hard; dashed: no feedback", size=9)
    figure.supylabel("Density, for each of the six pairings", size=9)
    return figure


def simulated_choices(fit, runs=200):
    """As the paper does, lay the mean of simulated choices over the subjects'."""
    chosen = jax.random.bernoulli(
        jax.random.key(0), fit.blocks["p_task1"].to_numpy(), (runs, len(fit.blocks))
    )
    return fit.blocks.assign(subjects=2 - fit.blocks["chosen_task"].astype(float)), np.asarray(
        chosen
    )


def learning_curves(fit, design):
    blocks, runs = simulated_choices(fit)
    figure = Figure(figsize=(style.PAGE_WIDTH, 4.4), layout="constrained")
    for pairing, axes in enumerate(figure.subplots(2, 3, sharey=True).flat, start=1):
        cells = [
            (design["pairing"] == pairing) & (design["duration"] == each) for each in DURATIONS
        ]
        people = [blocks["subjects"][cell] for cell in cells]
        model = np.array([runs[:, cell].mean(axis=1) for cell in cells])
        axes.errorbar(
            DURATIONS,
            *np.transpose([(x.mean(), x.sem()) for x in people]),
            color=style.BLUE,
            label="Subjects",
        )
        axes.errorbar(
            DURATIONS,
            model.mean(axis=1),
            stats.sem(model, axis=1),
            fmt="o",
            color=style.PURPLE,
            label="Model",
        )
        names = [
            f"{'easy' if delta == 60 else 'hard'}, {'' if given else 'no '}feedback"
            for delta, given in PAIRINGS[pairing - 1]
        ]
        style.label_panel(axes, "", "", "Trials in the block", "Task 1 chosen")
        axes.set_title("1: {}\n2: {}".format(*names), size=style.TEXT_SIZE)
        axes.set(xticks=DURATIONS, ylim=(-0.03, 1.03))
    axes.legend(frameon=False, fontsize=style.TEXT_SIZE)
    return figure


def k_conf_and_choice(k_conf, design):
    third = design[design["pairing"] == 3]
    lead = (3 - 2 * third["chosen_task"]).groupby(third["subject"]).mean()
    line = stats.linregress(k_conf, lead)
    figure = Figure(figsize=(3.6, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(k_conf, lead, "o", color=style.BLUE, markersize=4)
    axes.axline((0, line.intercept), slope=line.slope, color=style.GREY)
    label = "Easy without feedback minus\nhard with feedback (choices)"
    style.label_panel(axes, "e", f"r = {line.rvalue:.3f}", "k_conf", label)
    return figure, line.rvalue


def feedback_preference(fit, trials):
    """Where only one task had feedback, how often the model and the subjects chose it."""
    given = (
        trials.groupby(["subject", "block", "task"])["feedback"].first().to_numpy().reshape(-1, 2)
    )
    chose_first = np.column_stack(
        [fit.blocks["p_task1"], 2 - fit.blocks["chosen_task"].astype(float)]
    )
    chose_feedback = np.where(given[:, :1], chose_first, 1 - chose_first)
    return chose_feedback[given[:, 0] != given[:, 1]].mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    tables = {path.stem: pd.read_csv(path) for path in options.tables.glob("exp*.csv")}
    authors, recency = tables["exp2_subjects"], spe.recency(tables["exp1_recency"])
    figures = {
        "supplementary_1": plots.recency(recency),
        "supplementary_4a": perceptual_module(*authors[["k_ch", "k_conf"]].mean()),
    }
    print(f"Last quarter: z = {recency.coefficients['z'].iloc[-1]:.3f}")

    for number, panel, subjects in [(2, "c", authors), (3, "d", None)]:
        trials = tables[f"exp{number}_trials"]
        design = trials.groupby(["subject", "block"], as_index=False).first()
        fit, flat = (spe.predict(trials, subjects, prior=prior) for prior in [None, (1, 1)])
        figures[f"supplementary_4{panel}"] = learning_curves(fit, design)
        observed = spe.fit(tables.get(f"exp{number}_trials_with_correctness", trials))
        figures[f"experiment_{number}_behaviour"] = plots.behaviour(observed)
        figures[f"experiment_{number}_choices"] = plots.choices(observed)
        p, p_flat = fit.blocks["p_task1"], flat.blocks["p_task1"]
        print(f"Experiment {number}: log-likelihood {fit.summary['log_likelihood']:.2f}")
        print(
            "  feedback chosen: model {:.2f}, subjects {:.2f}".format(
                *feedback_preference(fit, trials)
            )
        )
        print(
            f"  Beta(1, 1): log-likelihood {flat.summary['log_likelihood']:.2f},"
            f" r = {p.corr(p_flat):.3f}, mean change in P {(p - p_flat).abs().mean():.3f}"
        )
        if subjects is not None:
            example = (
                design["subject"] == authors["subject"][authors["k_conf"].idxmax()]
            ).to_numpy()
            figures["supplementary_4b"] = posteriors(
                fit.blocks.join(design[["pairing", "duration"]])[example]
            )
            figures["supplementary_4e"], r = k_conf_and_choice(authors["k_conf"], design)
            print(f"  Fig. 4e with the authors' k_conf: r = {r:.3f}")
            for name, refit in {
                "refit": spe.fit(trials, authors),
                "given correctness": observed,
            }.items():
                ours = refit.subjects["k_conf"]
                print(
                    f"  {name}: log-likelihood {refit.summary['log_likelihood']:.2f}, r with the "
                    f"authors' {ours.corr(authors['k_conf']):.3f},"
                    f" Fig. 4e {k_conf_and_choice(ours, design)[1]:.3f}"
                )

    options.out.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(options.out / f"spe_{name}.png", dpi=300)


if __name__ == "__main__":
    main()
