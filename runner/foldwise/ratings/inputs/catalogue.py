"""Titles, genres and tags, from the files that MovieLens puts beside its ratings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from foldwise.config.limits import Limits
from foldwise.core.arrays import Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding
from foldwise.core.results import State
from foldwise.data.dataset import Dataset
from foldwise.data.sources.files import File
from foldwise.data.sources.obtain import read_sibling

_FLAGGED_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime"),
    *("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance"),
    *("Sci-Fi", "Thriller", "War", "Western"),
)
"""The columns of 0 and 1 at the end of `u.item`."""
_NO_GENRE = ("", "unknown", "(no genres listed)")
_MOST_GENRES = 50

_MOVIES = Dataset(id="movieId", text=("title", "genres"))
_TAGS = Dataset(id="movieId", text=("tag",))
_MOVIE_FILES = {
    "movies.csv": _MOVIES,
    "movies.dat": replace(
        _MOVIES, separator="::", header=False, columns=("movieId", "title", "genres")
    ),
    "u.item": Dataset(
        id="movieId",
        text=("title", "released", "on_video", "address"),
        separator="bar",
        header=False,
        columns=("movieId", "title", "released", "on_video", "address", *_FLAGGED_GENRES),
    ),
}
_TAG_FILES = {
    "tags.csv": _TAGS,
    "tags.dat": replace(
        _TAGS, separator="::", header=False, columns=("userId", "movieId", "tag", "timestamp")
    ),
}


@dataclass(frozen=True)
class ItemLabels:
    """Which item bears which label, each pair once."""

    items: Integers
    codes: Integers
    names: list[str]

    @classmethod
    def of(cls, labels: pd.Series) -> ItemLabels:
        """From labels that are indexed by item."""
        pairs = labels.dropna().rename("label").rename_axis("item").reset_index().drop_duplicates()
        codes, names = pd.factorize(pairs["label"], sort=True)
        return cls(pairs["item"].to_numpy(np.intp), codes, names.tolist())


@dataclass
class Catalogue:
    titles: list[str] = field(default_factory=list)
    """By item index, with an empty one where it is not known. No titles at all without a file."""
    labels: dict[str, ItemLabels] = field(default_factory=dict)
    """Under `genre` and `tag`."""
    names: list[str] = field(default_factory=list)
    """The files that were read."""
    files: list[State] = field(default_factory=list)
    """For the manifest: those files, unless the checksum of the ratings covers them."""
    findings: list[Finding] = field(default_factory=list)

    def genre_flags(self, items: int) -> Floats:
        """Items by the commonest genres."""
        if (genres := self.labels.get("genre")) is None:
            return np.zeros((items, 0))
        commonest = np.argsort(-np.bincount(genres.codes), kind="stable")[:_MOST_GENRES]
        flags = np.zeros((items, len(commonest)))
        for column, code in enumerate(commonest):
            flags[genres.items[genres.codes == code], column] = 1
        return flags


def read_catalogue(record: State, item_ids: list[str], limits: Limits) -> Catalogue:
    """Read the titles, genres and tags beside the ratings file that `record` describes."""
    catalogue, index = Catalogue(), pd.Index(item_ids, dtype="str")

    def first_of(layouts: Mapping[str, Dataset], needed: str) -> pd.DataFrame | None:
        """The rows about rated items, indexed by item."""
        for name, settings in layouts.items():
            try:
                frame = read_sibling(record, name, limits, settings)
            except InputError as error:
                template = "{file} is not used: {reason} Repair or remove that file."
                finding = Finding("unread_catalogue", template, file=name, reason=str(error))
                catalogue.findings.append(finding)
                continue
            if frame is not None and {"movieId", needed} <= set(frame.columns):
                catalogue.names.append(name)
                catalogue.files += _manifest_entries(record, name, len(frame))
                items = index.get_indexer(frame["movieId"].astype("str"))
                return frame.set_axis(items)[items >= 0]
        return None

    if (movies := first_of(_MOVIE_FILES, "title")) is not None:
        movies = movies[~movies.index.duplicated(keep="last")]
        catalogue.titles = movies["title"].reindex(range(len(index))).fillna("").tolist()
        catalogue.labels["genre"] = ItemLabels.of(_genres(movies))
    if (tags := first_of(_TAG_FILES, "tag")) is not None:
        catalogue.labels["tag"] = ItemLabels.of(tags["tag"].str.lower())
    return catalogue


def _genres(movies: pd.DataFrame) -> pd.Series:
    if "genres" in movies:
        genres = movies["genres"].str.split("|").explode()
    else:
        flags = movies.reindex(columns=_FLAGGED_GENRES)
        rows, columns = np.nonzero(flags.to_numpy() == 1)
        genres = pd.Series(flags.columns[columns], movies.index[rows])
    return genres[~genres.isin(_NO_GENRE)]


def _manifest_entries(record: State, name: str, rows: int) -> list[State]:
    if record["format"] == "frame" or record.get("member"):
        return []
    path = Path(record.get("file") or record["path"]).with_name(name)
    return [{"path": str(path), "sha256": File(path).sha256(), "rows": rows, "role": "catalogue"}]
