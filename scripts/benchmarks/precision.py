"""How far precision=auto moves the results, in units of seed noise."""

import argparse

import pandas as pd

import infogap

CELL = ["dataset", "encoder", "shift", "lambda"]
MEASURES = ["accuracy", "risk", "mi_bound", "gap_quantile"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a sweep with precision=auto,32 and several seeds")
    results = infogap.read_results(parser.parse_args().folder)
    auto, full = (
        results[results.precision == p].set_index([*CELL, "seed"]) for p in ("auto", "32")
    )
    both = auto.index.intersection(full.index)
    auto, full = (frame.loc[both, MEASURES].groupby(CELL) for frame in (auto, full))
    seed_noise = ((auto.var() + full.var()) / 2) ** 0.5
    moved = ((auto.mean() - full.mean()) / seed_noise).abs()
    relative = (auto.mean() / full.mean() - 1).abs()
    print(f"{len(moved)} cells. The shift of a cell's mean:")
    summary = {
        "median, in one seed's sd": moved.groupby("encoder").median(),
        "largest, in one seed's sd": moved.groupby("encoder").max(),
        "largest, relative": relative.groupby("encoder").max(),
    }
    print(pd.concat(summary).round(3).to_string())


if __name__ == "__main__":
    main()
