"""Transformers with scikit-learn's interface, named by `_target_`, as feature steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from foldwise.config.calls import Call, parameters_of
from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.messages import Note
from foldwise.core.own_code import calling
from foldwise.core.results import State
from foldwise.core.sql.dialects import no_sql
from foldwise.tabular.design.base import Term
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.estimators.fitting import made_reproducible, one_thread
from foldwise.tabular.features.columns import GAP_LEVEL, Column, Levels, write_dense
from foldwise.tabular.features.encoder import Arrange, Evaluator
from foldwise.tabular.features.steps.base import FeatureStep, TrainingSet
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.sql.terms import SqlColumn


class TransformerCall(Call):
    """An object with `fit` and `transform`, as in scikit-learn. Other keys are its arguments."""

    columns: Columns = ()
    """Raw columns, with their gaps and text, to give it in place of the terms."""

    def new_transformer(self, key: str) -> Any:
        """An unfitted transformer. `key` is its place in the config."""
        transformer = self.instantiate(key)
        if not (hasattr(transformer, "fit") and hasattr(transformer, "transform")):
            raise InputError(
                f"{key}._target_={self._target_} gives no transformer with fit and transform. A "
                "plain function of the table belongs in cleaning.rules."
            )
        # Runs that differ only in their seed share an encoding, so this seed is fixed.
        return made_reproducible(transformer, 0, self.arguments)


class TransformTerms(FeatureStep):
    """The transformers without `columns`. They come last, and each replaces all the terms."""

    name, position = "transformers", 90

    transformers: tuple[TransformerCall, ...] = ()
    """Transformers that are fitted on each training set, in order, such as `{_target_:
    sklearn.decomposition.PCA, n_components: 4}`. Each replaces the terms, or its raw `columns`."""

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        for key, call in self._own_calls():
            call.new_transformer(key)

    def fit(self, training: TrainingSet) -> Iterator[Transform]:
        # Each transformer reads the output of those before it, so they are added to a copy.
        training = training.copy() if self.transformers else training
        for key, call in self._own_calls():
            transforms = _fitted(call, key, self._features(call, key, training), training)
            training.add(transforms)
            yield from transforms

    def _own_calls(self) -> list[tuple[str, TransformerCall]]:
        wants_columns = isinstance(self, TransformColumns)
        calls = enumerate(self.transformers)
        return [
            (f"features.transformers.{at}", c)
            for at, c in calls
            if bool(c.columns) == wants_columns
        ]

    def _features(self, call: TransformerCall, key: str, training: TrainingSet) -> list[str]:
        """The features that a transformer takes. A model's group numbers are not among them."""
        features = training.encoder.terms_by_feature.items()
        return [name for name, terms in features if not any(term.is_group for term in terms)]


class TransformColumns(TransformTerms):
    """The transformers with `columns`. They come before gaps are filled and text is encoded."""

    name, position = "column_transformers", 7

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        return {f"transformers.{at}.columns": c.columns for at, c in enumerate(self.transformers)}

    def _features(self, call: TransformerCall, key: str, training: TrainingSet) -> list[str]:
        available, found = list(training.encoder.features), []
        for column in call.columns:
            # A date has become an input per part, such as `sold.year`.
            own = [name for name in available if present([column], [name])] or [
                name for name in available if present([column], [name.rpartition(".")[0]])
            ]
            if not own:
                raise InputError(
                    f"{key}.columns names '{column}', which is not among the features. Check "
                    "features.include, features.drop and the transformers before it."
                )
            found += own
        return list(dict.fromkeys(found))


def _fitted(
    call: TransformerCall, key: str, features: list[str], training: TrainingSet
) -> list[Transform]:
    """Fit a transformer, and return the transforms that put its output in place of `features`."""
    if not features:
        return []
    encoder, transformer = training.encoder, call.new_transformer(key)
    evaluator = Evaluator.of_rows(training.inputs, training.rows)
    sources = [evaluator.column(encoder.features[name]) for name in features]
    inputs = {name: [term.name for term in encoder.terms_by_feature[name]] for name in features}
    is_text = len(sources) == 1 and isinstance(sources[0], Levels) and _takes_text(transformer)
    others = [name for name in encoder.features if name not in inputs]
    whole = _unused(call.short_name, encoder.features, key)
    label, is_raw = f"{key} ({call._target_})", bool(call.columns)
    fitted = FittedTransformer(whole, label, inputs, [], is_raw, is_text, transformer)
    y = training.y.astype(int) if training.target.class_values else training.y
    takes_weights = training.weights is not None and "sample_weight" in parameters_of(
        transformer.fit
    )
    options = {"sample_weight": training.weights} if takes_weights else {}
    with one_thread(transformer), calling(fitted.label):
        transformer.fit(fitted.table(sources), y, **options)
    output = fitted.output(sources)
    if not np.isfinite(output.data if sparse.issparse(output) else output).all():
        raise InputError(f"{fitted.label} returns gaps or infinite values. Make it fill them.")
    names = [_unused(name, others, key) for name in _output_names(fitted, output.shape[1], call)]
    training.check_term_count(len(names) + len(others), f"Give {key} fewer outputs")
    fitted = replace(fitted, outputs=names)
    if sparse.issparse(output) or len(names) == 1:  # Like a text column's levels, one feature.
        return [fitted, Arrange("", [*others, whole])]
    picks = [OutputColumn(name, whole, at) for at, name in enumerate(names)]
    return [fitted, *picks, Arrange("", [*others, *names])]


def _takes_text(transformer: Any) -> bool:
    """Whether it wants a column of strings and not a table, as a vectorizer does."""
    from sklearn.pipeline import Pipeline

    first = transformer[0] if isinstance(transformer, Pipeline) else transformer
    return "raw_documents" in parameters_of(first.fit) or hasattr(first, "build_analyzer")


def _output_names(fitted: FittedTransformer, count: int, call: TransformerCall) -> list[str]:
    """The transformer's own names if it has a distinct one per column, or else numbered ones."""
    try:
        names = list(map(str, fitted.transformer.get_feature_names_out()))
    except (AttributeError, TypeError, ValueError):
        names = []
    if not len(names) == len(set(names)) == count:
        return [f"{call.short_name.lower()}{number}" for number in range(count)]
    return [f"{fitted.sources[0]}: {name}" for name in names] if fitted.is_text else names


def _unused(name: str, taken: Sequence[str] | Mapping[str, object], key: str) -> str:
    """`name`, with the transformer's number added if another feature has it."""
    return f"{name} ({key.rpartition('.')[2]})" if name in taken else name


@dataclass(frozen=True)
class FittedTransformer(Transform):
    """All the output of a fitted transformer, as one block of terms."""

    name = "transformer"
    mixes_sources = True

    label: str
    """What error messages call it."""
    inputs: dict[str, list[str]]
    """The features that it takes, each with the names of its terms."""
    outputs: list[str]
    is_raw: bool
    """Whether it takes raw columns, which may have gaps, and not terms."""
    is_text: bool
    """Whether it takes a single column of strings."""
    transformer: Any

    @property
    def sources(self) -> list[str]:
        return list(self.inputs)

    @property
    def terms(self) -> list[Term]:
        return [Term(name, self.column, place=at) for at, name in enumerate(self.outputs)]

    def apply(self, *sources: Column) -> Floats | sparse.csc_array:
        values = self.output(sources)
        return dense(values)[:, 0] if values.shape[1] == 1 else values

    def to_sql(self, *sources: SqlColumn) -> SqlColumn:
        fix = Fix.setting("features.transformers", [])
        raise no_sql(f"The transformer {self.label}", f"Run again with {fix}.", fix)

    def notes(self, *sources: Column) -> Iterator[Note]:
        is_empty = np.isnan(self.output(sources).sum(axis=1))
        template = "{transformer} gives no value, so the row is not predicted"
        yield Note("no_value", is_empty, template, transformer=self.label)

    def table(self, sources: Sequence[Column]) -> pd.DataFrame | pd.Series:
        """The sources as the transformer gets them."""
        columns: dict[str, object] = {}
        for names, source in zip(self.inputs.values(), sources, strict=True):
            if isinstance(source, Levels):
                gap = "" if self.is_text else np.nan
                labels = [gap if label == GAP_LEVEL else label for label in source.labels]
                columns[names[0]] = pd.Series(np.array(labels, object)[source.codes], dtype=object)
            else:
                write_dense(source, block := np.empty((_length(source), len(names))))
                columns |= zip(names, block.T, strict=True)
        frame = pd.DataFrame(columns)
        return frame.iloc[:, 0] if self.is_text else frame

    def output(self, sources: Sequence[Column]) -> Any:
        """The transformed rows, as a dense or sparse matrix of floats."""
        table = self.table(sources)
        # Among terms, NaN marks a new row that an earlier step could not encode.
        is_usable = np.full(len(table), True) if self.is_raw else table.notna().all(axis=1)
        if len(table) and is_usable.all():
            return self._transformed(table)
        values = np.full((len(table), len(self.outputs)), np.nan)
        if is_usable.any():
            values[is_usable] = dense(self._transformed(table[is_usable]))
        return values

    def _transformed(self, table: pd.DataFrame | pd.Series) -> Any:
        with one_thread(self.transformer), calling(self.label):
            output = self.transformer.transform(table)
            if sparse.issparse(output):
                return sparse.csc_array(output, dtype=np.float64)
            values = np.asarray(output, np.float64)
        if values.shape[:1] != (len(table),):
            raise InputError(f"{self.label} must return one row for each row that it is given.")
        return np.where(np.isinf(values), np.nan, values).reshape(len(table), -1)

    def state(self) -> State:
        from foldwise.tabular.estimators.stored import estimator_state

        return super().state() | {"transformer": estimator_state(self.transformer)}

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> Self:
        from foldwise.tabular.estimators.stored import load_estimator

        return cls(**fields | {"transformer": load_estimator(fields["transformer"], trust)})


def _length(column: Column) -> int:
    return len(column[0]) if isinstance(column, tuple) else column.shape[0]


@dataclass(frozen=True)
class OutputColumn(Transform):
    """One column of a transformer's output, as a feature of its own."""

    name = "transformer_output"
    shares_source = True

    block: str
    position: int

    @property
    def sources(self) -> list[str]:
        return [self.block]

    def apply(self, block: Floats) -> Floats:
        return np.ascontiguousarray(block[:, self.position])
