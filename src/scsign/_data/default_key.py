"""Which stored result a call means if it names none."""

from scsign._data.container import is_mudata, modality, modality_names
from scsign._data.storage import result_keys
from scsign._data.tables import untested_contrasts
from scsign._messages import listing
from scsign._types import Container, Modalities


def chosen_key(data: Container, key: str | None, mod: Modalities, preferred: tuple[str, ...] = ("sign_test",)) -> str:
    """`key`, or the only one that these modalities hold, or the first of `preferred` that they do."""
    if key is not None:
        return key
    stored: dict[str, None] = {}
    for name in list(data.mod) if mod is None and is_mudata(data) else modality_names(data, mod):
        adata = modality(data, name)
        stored |= dict.fromkeys([*result_keys(adata), *(own for own in adata.uns if untested_contrasts(adata, own))])
    if not stored:
        return preferred[-1]  # the reader then says that nothing is stored
    if fitting := list(stored) if len(stored) == 1 else [own for own in preferred if own in stored]:
        return fitting[0]
    raise KeyError(f"Several results are stored: {listing(stored, 20)}. Pick one, as in key={next(iter(stored))!r}.")
