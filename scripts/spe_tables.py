"""Trial tables for Rouault, Dayan and Fleming (2019), from the authors' public files.

Put these in one folder:
- DATA/Exp1.mat, Exp2.mat, Exp3.mat and SCRIPTS/DESIGN.mat, from the GitHub repository
  marionrouault/RouaultDayanFleming (MIT licence, copyright 2018 Marion Rouault);
- data_Rouault_2019.csv, from the Confidence Database (Rahnev et al. 2020, osf.io/s46pr).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from metajax.spe.designs import PAIRINGS

BLOCKS, TRIALS = 30, 360
UNFITTED_ROW = 3  # of Exp2.mat: the paper drops this subject, and DESIGN.mat lacks them


def load(folder, name):
    return loadmat(folder / f"{name}.mat", simplify_cells=True)[name]


def trials_of(blocks):
    """From one subject's rows of `regLB_all`: choice, pairing and duration."""
    chosen, pairing, duration = blocks[:, :3].astype(int).T
    columns = {"block": range(1, BLOCKS + 1), "pairing": pairing, "chosen_task": chosen}
    table = pd.DataFrame(columns).assign(duration=duration)
    table = table.loc[table.index.repeat(duration)].reset_index(drop=True)
    return table.assign(trial=table.groupby("block").cumcount() + 1)


def experiment1(folder):
    stored = load(folder, "Exp1")
    quarters = enumerate(["FIRST4", "SECOND4", "THIRD4", "FOURTH4"], start=1)
    differences = {f"accuracy_diff_q{number}": stored[name] for number, name in quarters}
    return {"exp1_recency": pd.DataFrame({"chose_task1": stored["Yorder"], **differences})}


def experiment2(folder):
    """Only each task's number correct is public, so its correct trials are put first."""
    stored, designs = load(folder, "Exp2"), load(folder, "DESIGN")
    blocks = np.delete(stored["regLB_all"].reshape(-1, BLOCKS, 4), UNFITTED_ROW, axis=0)
    accuracy = np.delete(stored["MetaL"], UNFITTED_ROW, axis=0)
    tables, subjects = [], []
    for index, design in enumerate(designs):
        table = trials_of(blocks[index]).assign(
            subject=index + 1,
            task=design["current_task"].astype(int),
            dot_difference=np.where(design["acc_level"] == 85, 60, 24),
            feedback=design["fb_type"],
        )
        lead_of_task2, block = blocks[index, :, 3], table["block"] - 1
        share = accuracy[index, block] + (table["task"] - 1.5) * lead_of_task2[block]
        rank = table.groupby(["block", "task"]).cumcount()
        table["correct"] = (rank < (share * table["duration"] / 2).round()).astype(int)
        tables.append(table)
        subjects.append((index + 1, table["correct"].mean(), design["k_from_d_prime"], design["k"]))
    trials = pd.concat(tables)
    return {
        "exp2_trials": trials.drop(columns="correct"),
        "exp2_trials_with_correctness": trials,
        "exp2_subjects": pd.DataFrame(subjects, columns=["subject", "accuracy", "k_ch", "k_conf"]),
    }


def experiment3(folder):
    """The database has no blocks: a person is the subject whose blocks fit all of their trials."""
    people = [rows for _, rows in pd.read_csv(folder / "data_Rouault_2019.csv").groupby("Subj_idx")]
    tables = []
    for index, blocks in enumerate(load(folder, "Exp3")["regLB_all"].reshape(-1, BLOCKS, 4)):
        table = trials_of(blocks)
        conditions = np.array(PAIRINGS)[table["pairing"] - 1]
        for person in people:
            seen = np.column_stack([person["DotDiff"], person["Confidence"].isna()])
            if len(seen) == TRIALS and (fits := (conditions == seen[:, None]).all(2)).any(1).all():
                recorded = {
                    "task": fits.argmax(axis=1) + 1,
                    "dot_difference": seen[:, 0],
                    "feedback": seen[:, 1],
                    "correct": (person["Stimulus"] == person["Response"]).to_numpy(int),
                    "confidence": person["Confidence"].to_numpy(),
                }
                tables.append(table.assign(subject=index + 1, **recorded))
    return {"exp3_trials": pd.concat(tables)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("raw", type=Path, help="the folder with the five files")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    tables = experiment1(options.raw) | experiment2(options.raw) | experiment3(options.raw)
    options.out.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(options.out / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
