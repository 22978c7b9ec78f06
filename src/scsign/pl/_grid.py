"""The cells of a heat map: which features, by which contrasts, cohorts, modalities or exposures."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import modality
from scsign._data.ranking import by_hits, strongest
from scsign._data.storage import load_entry
from scsign._data.stored import tested_modalities
from scsign._data.tables import load_stack
from scsign._design.words import is_screen, step_of
from scsign._messages import listing
from scsign._types import Container, Flags, Floats, Modalities, as_list
from scsign.pl._contrasts import Contrast, check_features, contrasts
from scsign.pl._names import clip, exposure_names, feature_names, shorten

Choice = int | list[str]
_FOLD, _PER_NUMBER = "log2 fold change", "per 2 SD of a numeric exposure"


@dataclass(frozen=True)
class Grid:
    """`effects` and `hits` are rows by columns."""

    rows: list[str]
    columns: list[str]
    effects: Floats
    hits: Flags
    n_free: int
    """So many of the first columns have no order of their own."""
    dividers: list[int]
    """The columns that have a line before them."""
    title: str
    rule: str
    quantity: list[str]
    """The lines of the scale's label."""


def grid_of(
    data: Container, key: str, mod: Modalities, group: object, features: Any, exposures: Any, label_by: str | None
) -> Grid:
    """Take the arguments of `heatmap`."""
    features, exposures, found = (
        choice_of("features", features),
        choice_of("exposures", exposures),
        contrasts(data, key, mod, group),
    )
    if not is_screen(found[0].entry):
        return _of_contrasts(found, key, features, label_by)
    if group is not None:
        raise ValueError("A screen's columns are chosen with exposures=, not group=.")
    if not isinstance(features, int):
        check_features(found, features, "features")
    return _of_screen(data, key, tested_modalities(data, key, mod), features, exposures, label_by)


def choice_of(argument: str, value: Any) -> Choice:
    """How many to show, or which."""
    choice = int(value) if isinstance(value, Integral) else list(dict.fromkeys(as_list(value)))
    if choice < 1 if isinstance(choice, int) else not choice:
        raise ValueError(f"{argument} must be a positive number or a list of names, not {value!r}.")
    return choice


def top_features(found: list[Contrast], wanted: Choice) -> list[str]:
    """The strongest over these contrasts, or those that were named."""
    if not isinstance(wanted, int):
        return check_features(found, wanted, "features")
    if not (features := list(strongest([contrast.results for contrast in found], wanted)["feature"])):
        raise ValueError(f"No feature was tested in {found[0].title}, so there is nothing to draw.")
    return features


def _of_contrasts(found: list[Contrast], key: str, wanted: Choice, label_by: str | None) -> Grid:
    first = found[0]
    if not all(contrast.directed for contrast in found):
        raise ValueError(f"{key!r} tests a curve, whose effect has no sign to colour. Use pl.forest.")
    features = top_features(found, wanted)
    # What all columns have in common goes into the title.
    mods, titles = zip(*((contrast.mod, contrast.comparison) for contrast in found), strict=True)
    common = len(set(titles)) == 1
    tables: list[pd.DataFrame] = []
    names, dividers, pooled = [], [], "cohorts" in first.entry
    for contrast, mod, title in zip(found, mods, titles, strict=True):
        prefix = ([clip(mod, 24)] if mod else []) + [title] * (not common)
        if "cohorts" in contrast.entry:
            dividers += [len(tables)] * bool(tables)
            cohorts = dict(list(contrast.cohorts(key).groupby("cohort", sort=False)))
            names += [": ".join([*prefix, name]) for name in shorten(list(cohorts))]
            tables += cohorts.values()
            dividers.append(len(tables))
        names.append(": ".join([*prefix, *["pooled"] * ("cohorts" in contrast.entry)]) or title)
        tables.append(contrast.results)
    shown = [table.set_index("feature").reindex(features) for table in tables]

    folds = all(contrast.effect_columns[0] == "log2fc" for contrast in found if len(contrast.results))
    crossed = first.entry["params"]["interaction"] is not None
    pairs = any(" vs " in title for title in titles)
    several = len({contrast.column for contrast in found}) > 1
    numbers = [contrast.entry["continuous"] and several for contrast in found]
    steps = [step_of(own.entry, own.index) if number else 1 for own, number in zip(found, numbers, strict=True)]
    quantity = f"{'difference in ' * crossed}{_FOLD if folds else first.entry['effect']}{first.per * (not several)}"
    return Grid(
        rows=_row_names([contrast.adata for contrast in found], features, label_by),
        columns=names,
        effects=np.column_stack([table["log2fc" if folds else "estimate"].to_numpy(dtype=float) for table in shown])
        * (steps if several else 1),
        hits=np.column_stack([table["significant"].isin([True]) for table in shown]),
        n_free=(len(tables) - 1) * (len(found) == 1) if pooled else len(tables) * common,
        dividers=dividers,
        title=titles[0] if common else "features by variables" if several else clip(first.column),
        rule=f"● {first.rule}" if first.has_pvalues else "● a hit",
        quantity=[
            quantity,
            *[_PER_NUMBER] * any(numbers),
            f"+: {first.directions[1]}" if common else "+: higher in the level before 'vs'" * (pairs and not crossed),
        ],
    )


def _of_screen(
    data: Container, key: str, mods: list[Any], wanted: Choice, exposures: Choice, label_by: str | None
) -> Grid:
    adatas = [modality(data, mod) for mod in mods]
    entries = [load_entry(adata, key) for adata in adatas]
    stacks = [load_stack(adata, key, entry) for adata, entry in zip(adatas, entries, strict=True)]
    folds = all(np.isfinite(stack["log2fc"]).any() for stack in stacks)

    def joined(name: str) -> pd.DataFrame:
        frames = [pd.DataFrame(stack[name], index=adata.var_names) for adata, stack in zip(adatas, stacks, strict=True)]
        return pd.concat(frames, axis=1, ignore_index=True)

    hits, pvalues = joined("significant").fillna(0), joined("pvalue")
    features = (
        list(hits.index[by_hits(hits.to_numpy(), pvalues.to_numpy())[:wanted]]) if isinstance(wanted, int) else wanted
    )
    hits, pvalues = hits.loc[features], pvalues.loc[features]
    known = pd.concat(
        [_exposure_columns(entry, mod if mods[1:] else None) for entry, mod in zip(entries, mods, strict=True)],
        ignore_index=True,
    )
    if isinstance(exposures, int):
        chosen = known.iloc[by_hits(hits.to_numpy().T, pvalues.to_numpy().T)[:exposures]]
    elif unknown := [name for name in exposures if name not in known["exposure"].to_numpy()]:
        raise KeyError(f"exposures: {listing(unknown)} not among those tested: {listing(known['exposure'].unique())}.")
    else:
        chosen = pd.concat([known[known["exposure"] == name] for name in exposures])

    short = dict(zip(names := chosen["exposure"].unique().tolist(), exposure_names(entries[0], names), strict=True))
    source = entries[0]["params"]["exposures"]
    return Grid(
        rows=_row_names(adatas, features, label_by),
        columns=(chosen["before"] + chosen["exposure"].map(short) + chosen["after"]).tolist(),
        effects=joined("log2fc" if folds else "estimate").loc[features, chosen.index].to_numpy()
        * chosen["step"].to_numpy(),
        hits=hits[chosen.index].to_numpy(dtype=bool),
        n_free=len(chosen),
        dividers=[],
        title=f"{clip(str(mods[0])) if mods[0] and not mods[1:] else 'features'} by "
        + (clip(source) if isinstance(source, str) else "exposures"),
        rule=f"● q < {entries[0]['params']['alpha']:g} over all pairs",
        quantity=[
            _FOLD if folds else entries[0]["effect"],
            _PER_NUMBER * bool(chosen["numeric"].any()),
        ],
    )


def _exposure_columns(entry: dict[str, Any], mod: str | None) -> pd.DataFrame:
    """A row for each contrast, with the words that go before and after its exposure."""
    sides = zip(entry["numeric"], entry["groups"], entry["references"], strict=True)
    after = ["" if numeric else f": {clip(group, 16)} vs {clip(other, 16)}" for numeric, group, other in sides]
    columns = {"exposure": entry["exposures"], "step": entry["steps"], "numeric": entry["numeric"], "after": after}
    return pd.DataFrame(columns).assign(before="" if mod is None else f"{clip(mod, 24)}: ")


def _row_names(adatas: list[AnnData], features: Sequence[str], label_by: str | None) -> list[str]:
    """Each feature is named by the first modality that has it."""
    names: dict[str, str] = {}
    for adata in adatas:
        if own := [feature for feature in features if feature not in names and feature in adata.var_names]:
            names |= zip(own, feature_names(adata, own, label_by), strict=True)
    return [names[feature] for feature in features]
