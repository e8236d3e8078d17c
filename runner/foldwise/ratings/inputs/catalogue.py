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
"""The genres of the 0/1 columns at the end of MovieLens 100K's `u.item`."""
_NO_GENRE = ("", "unknown", "(no genres listed)")
_MAX_GENRES = 50
"""The most genres that are used as side features. Each adds a column to every vector."""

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
    """The distinct pairs of an item and a label, such as a genre or a tag."""

    items: Integers
    codes: Integers
    names: list[str]

    @classmethod
    def of(cls, labels: pd.Series) -> ItemLabels:
        """Build from a series of labels that is indexed by item."""
        pairs = labels.dropna().rename("label").rename_axis("item").reset_index().drop_duplicates()
        codes, names = pd.factorize(pairs["label"], sort=True)
        return cls(pairs["item"].to_numpy(np.intp), codes, names.tolist())


@dataclass
class Catalogue:
    """What the files beside the ratings say about the items."""

    titles: list[str] = field(default_factory=list)
    """Each item's title, or "" if unknown. The list is empty if there was no file of titles."""
    labels: dict[str, ItemLabels] = field(default_factory=dict)
    """The items' labels, under the keys `genre` and `tag`."""
    names: list[str] = field(default_factory=list)
    """The files that were read."""
    files: list[State] = field(default_factory=list)
    """Manifest entries for those files, unless they share an archive with the ratings."""
    findings: list[Finding] = field(default_factory=list)

    def genre_flags(self, items: int) -> Floats:
        """A 0/1 matrix of items by the commonest genres."""
        if (genres := self.labels.get("genre")) is None:
            return np.zeros((items, 0))
        commonest = np.argsort(-np.bincount(genres.codes), kind="stable")[:_MAX_GENRES]
        flags = np.zeros((items, len(commonest)))
        for column, code in enumerate(commonest):
            flags[genres.items[genres.codes == code], column] = 1
        return flags


def read_catalogue(record: State, item_ids: list[str], limits: Limits) -> Catalogue:
    """Read the titles, genres and tags beside the ratings file that `record` describes."""
    catalogue, index = Catalogue(), pd.Index(item_ids, dtype="str")

    def first_of(layouts: Mapping[str, Dataset], needed: str) -> pd.DataFrame | None:
        """Read the first of these files that has the `needed` column, indexed by rated item."""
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
