"""Which measure predicts a gap? A pooled correlation flatters, so there are three scores."""

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from infogap.errors import InputError
from infogap.report.judging import scores
from infogap.report.judging.contrasts import check_distinct, contrasts, setting_names
from infogap.report.judging.noise import Noise
from infogap.store.folder import OutputFolder
from infogap.store.results import SEEDS, Row, read_rows

# Outcomes and counts, which are judged only when they are named.
_NO_CANDIDATES = re.compile(
    r"(risk|accuracy|samples_needed)(_low|_high)?|(accuracy_)?gap_(quantile(_paper)?|low|high)"
    r"|(train_|val_)?(baseline_risk|accuracy|mi_samples)|train_test_(accuracy_)?gap|val_risk"
    r"|loss_std|pool_size|pool_groups|kept_epoch|best_cells"
)


def judge(
    results: pd.DataFrame,
    target: str = "train_test_gap",
    predictors: Sequence[str] | None = None,
    *,
    settings: Sequence[str] | None = None,
    by_setting: bool = False,
    output_dir: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Score each predictor by how well it rises and falls with ``target``.

    Args:
        results: A table from `read_results`, or a part of one, with any columns added.
        target: The column to predict. Rows that lack it are left out.
        predictors: Columns of numbers. ``"-name"`` is that column's negative. By default they are
            ``-lambda``, the measures of the model, and every column that you have added.
        settings: The columns to vary, such as ``["shift"]``. By default they are all the swept
            ones, which stand before ``status``. Seeds are no settings.
        by_setting: Give a row for each predictor and setting.
        output_dir: The sweep's folder. Its per-sample losses tell more pairs of models apart.

    Returns:
        A row for each ``predictor``, the best ``granulated`` first, with these columns.

        - ``kendall``: Kendall's τ-b over all rows;
        - ``granulated``: the mean τ-b over the sets of rows that differ in one setting only, with
          equal weight for each setting, and ``granulated_error``, its standard error over seeds;
        - ``worst_sign_error`` and ``mean_sign_error``: over the ``environments``, each two
          configurations that differ in one setting, the share of the pairs of their seeds in which
          predictor and target move apart. Pairs within the test set's noise are left out;
        - ``rows``: how many have a value of the predictor.

    Examples:
        >>> models = pd.DataFrame({"width": [8, 16, 32], "gap": [0.1, 0.2, 0.4], "norm": [1, 3, 2]})
        >>> infogap.judge(models, "gap", ["norm"], settings=["width"]).kendall.round(2).to_dict()
        {'norm': 0.33}
    """
    rows = [] if output_dir is None else read_rows([OutputFolder.open(output_dir)])
    if rows and not set(results.get("job", ())) & {row.job.id for row in rows}:
        raise InputError(f"{output_dir} holds none of the jobs in results.")
    overall, each = judge_rows(results, rows, target, predictors, settings)
    return each if by_setting else overall


def judge_rows(
    results: pd.DataFrame,
    rows: Sequence[Row],
    target: str,
    predictors: Sequence[str] | None = None,
    settings: Sequence[str] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores over all settings, and setting by setting."""
    if not isinstance(results, pd.DataFrame):
        raise InputError(f"results must be a DataFrame, not a {type(results).__name__}.")
    results = results[~np.isnan(_numbers(results, target))].reset_index(drop=True)
    truth = _numbers(results, target)
    if len(np.unique(truth)) < 2:
        raise InputError(f"{target} has fewer than two values, so there is nothing to predict.")
    named = [_column(results, name).name for name in _listed(settings)]
    if seeds := set(named) & set(SEEDS):
        raise InputError(f"{seeds.pop()} is no setting: it only repeats a configuration.")
    every = setting_names(results, named)
    if not (varied := [name for name in every if not named or name in named]):
        raise InputError("No setting varies in this table. Name its columns in settings=[...].")
    check_distinct(results, every)
    pairs = {name: contrasts(results, name, every) for name in varied}
    noise = Noise(results, target, rows)
    clear = {
        name: abs(truth[it.first] - truth[it.second]) >= noise.least_difference(it.first, it.second)
        for name, it in pairs.items()
    }
    overall: dict[str, dict[str, float]] = {}
    each: dict[tuple[str, str], dict[str, float]] = {}
    for name in _listed(predictors) if predictors is not None else _candidates(results, target):
        values = _numbers(results, name)
        pooled = {"kendall": scores.kendall(values, truth)}
        count = {"rows": int((~np.isnan(values)).sum())}
        taus = {key: scores.taus_along(values, truth, it) for key, it in pairs.items()}
        errors = {key: scores.sign_errors(values, truth, pairs[key], clear[key]) for key in pairs}
        overall[name] = pooled | _summary([*taus.values()], pd.concat(errors)) | count
        each |= {(name, key): pooled | _summary([taus[key]], errors[key]) | count for key in pairs}
    if not overall:
        raise InputError("There is no predictor to judge. Name columns in predictors=[...].")
    table = pd.DataFrame.from_dict(overall, "index").rename_axis("predictor")
    return (
        table.sort_values("granulated", ascending=False, kind="stable"),
        pd.DataFrame.from_dict(each, "index").rename_axis(["predictor", "setting"]),
    )


def _summary(taus: Sequence[pd.DataFrame], errors: pd.Series) -> dict[str, float]:
    by_seed = pd.concat([it.groupby("seed").tau.mean() for it in taus], axis=1).mean(axis=1)
    return {
        "granulated": pd.Series([it.tau.mean() for it in taus]).mean(),
        "granulated_error": by_seed.sem(),
        "worst_sign_error": errors.max(),
        "mean_sign_error": errors.mean(),
        "environments": len(errors),
    }


def _candidates(results: pd.DataFrame, target: str) -> list[str]:
    measures = results.loc[:, "status":] if "status" in results else results
    names = [
        name
        for name in measures.select_dtypes("number")
        if name not in (target, f"{target}_low", f"{target}_high", "lambda", *SEEDS)
        and not _NO_CANDIDATES.fullmatch(str(name))
        and measures[name].nunique() > 1
    ]
    return ["-lambda"] * ("lambda" in results and results["lambda"].nunique() > 1) + names


def _listed(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def _column(results: pd.DataFrame, name: str) -> pd.Series:
    if name not in results:
        near = get_close_matches(str(name), map(str, results), 1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise InputError(f"results has no column {name!r}.{hint}")
    return results[name]


def _numbers(results: pd.DataFrame, name: str) -> np.ndarray:
    if name not in results and str(name).startswith("-"):
        return -_numbers(results, name[1:])
    column = _column(results, name)
    try:
        return column.astype("Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {name!r} must hold numbers.") from error
