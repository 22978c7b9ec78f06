"""Which stored result a call means if it names none."""

from anndata import AnnData

from scsign._data.container import is_mudata, modality, modality_names
from scsign._data.storage import all_keys, plain, result_keys
from scsign._data.tables import untested_contrasts
from scsign._messages import listing
from scsign._types import Container, Modalities


def chosen_key(data: Container, key: str | None, mod: Modalities, preferred: tuple[str, ...] = ("sign_test",)) -> str:
    """`key`, or the only one that these modalities hold, or the first of `preferred` that they do.

    Tests of clades, of sets and of the community count only if there is no test of features.
    """
    if key is not None:
        return key
    stored: dict[str, None] = {}
    others: dict[str, None] = {}
    for adata in _modalities(data, mod):
        others |= dict.fromkeys(own for own in all_keys(adata) if own not in adata.varm)
        stored |= dict.fromkeys([*result_keys(adata), *(own for own in adata.uns if untested_contrasts(adata, own))])
    stored = {own: None for own in stored if own not in others} or others
    if not stored:
        return preferred[-1]  # the reader then says that nothing is stored
    if fitting := list(stored) if len(stored) == 1 else [own for own in preferred if own in stored]:
        return fitting[0]
    raise KeyError(f"Several results are stored: {listing(stored, 20)}. Pick one, as in key={next(iter(stored))!r}.")


def key_of_method(data: Container, key: str | None, mod: Modalities, method: str) -> str:
    """The same among the results of one method, whose own name is preferred."""
    adatas = _modalities(data, mod)
    stored = list(
        {own: 0 for adata in adatas for own in all_keys(adata) if plain(adata.uns[own].get("method")) == method}
    )
    if key is None and (method in stored or len(stored) == 1):
        return method if method in stored else stored[0]
    if key is not None and key in stored:
        return key
    remedy = f"Pick one of {listing(stored, 20)} with key=." if stored else f"Run tl.{method} first."
    raise KeyError(f"This needs a result of {method}{f', and {key!r} is none' * (key is not None)}. {remedy}")


def _modalities(data: Container, mod: Modalities) -> list[AnnData]:
    names = list(data.mod) if mod is None and is_mudata(data) else modality_names(data, mod)
    return [modality(data, name) for name in names]
