"""The public base classes of foldwise's parts, and the types that writing one needs.

A subclass that sets `name` is registered as soon as it is defined. The built-in parts use these
same classes. docs/plugins.md is the guide, and `foldwise.testing` has the contract tests.
"""

from foldwise.config.limits import Limits
from foldwise.config.settings import (
    Between,
    Columns,
    Count,
    FoldCount,
    NonNegative,
    Positive,
    Settings,
    Share,
)
from foldwise.core.arrays import Arrays, Flags, Floats, Integers, Rows
from foldwise.core.columns import resolve
from foldwise.core.context import Context
from foldwise.core.errors import FitError, InputError
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold, k_folds
from foldwise.core.messages import AggregateFinding, Finding, Harm, Note
from foldwise.core.results import Output, State, Table, aggregate_line
from foldwise.core.sql.values import Sql
from foldwise.core.wording import counted, listed, shown
from foldwise.data.cleaned import Cleaned
from foldwise.data.cleaning.base import Rule, RuleContext, RuleEffect
from foldwise.data.dataset import Dataset, OutcomeKey
from foldwise.data.draft import Draft, Proposer
from foldwise.data.splits.base import Folding, Split, all_rows, at_random
from foldwise.data.sql.table import SqlTable
from foldwise.metrics.base import Metric, Predictions
from foldwise.ratings.inputs.feedback import Feedback
from foldwise.ratings.inputs.matrix import RatingCounts, RatingMatrix
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.models.base import Offsets, RatingPredictor, RatingsModel, Summand
from foldwise.ratings.models.bias import WithOffsets
from foldwise.ratings.rankers.base import ItemScorer, Ranker
from foldwise.report.blocks import Answer, Answers, Blocks, Code, DataTable, Figure, Panel, Section
from foldwise.report.drawing.charts import (
    bar_chart,
    interval_chart,
    line_chart,
    ribbon,
    rule,
    scatter,
)
from foldwise.report.drawing.vega import Spec, chart, layer, x_axis, y_axis
from foldwise.report.privacy import large_groups
from foldwise.report.view import FolderView, Record, pluck
from foldwise.tabular.design.base import Design, Term, redundant_terms
from foldwise.tabular.design.encoded import UNSEEN, CategoricalColumn, EncodedRows
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.design.reference import with_reference
from foldwise.tabular.design.subdesigns import with_terms
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.linearised import LinearisedFit
from foldwise.tabular.inference.notes import with_errors_noted
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.linear.coefficients import coefficient_table, t_tests
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.models.absorbing import absorption
from foldwise.tabular.models.base import FamilyModel, FittedLinear, FittedModel, TabularModel
from foldwise.tabular.models.robust_errors import RobustErrors
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.selection.base import Selected, Selection
from foldwise.tabular.selection.criteria import ScoreFormula
from foldwise.tabular.selection.problem import Scorer, SubsetProblem
from foldwise.tabular.selection.scoring import SearchRequest, SubsetScoring
from foldwise.tabular.selection.space import Move, Subset, toggled
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.amount import Amount
from foldwise.targets.base import Target, TargetRequest
from foldwise.targets.classes import Classes
from foldwise.targets.families import Family
from foldwise.targets.lists import Lists
from foldwise.targets.number import Number

__all__ = [  # noqa: RUF022
    # Settings and their types
    "Settings", "Between", "Columns", "Count", "FoldCount", "NonNegative", "Positive", "Share",
    # Arrays, results and messages
    "Arrays", "Flags", "Floats", "Integers", "Rows", "State", "Table", "Output", "aggregate_line",
    "Finding", "AggregateFinding", "Harm", "Note", "Fix", "FitError", "InputError",
    "counted", "listed", "shown",
    # The run and its data
    "Context", "Fold", "Limits", "Cleaned", "Dataset", "resolve", "Draft", "Proposer",
    # Targets
    "Target", "TargetRequest", "OutcomeKey", "Family", "Number", "Classes", "Amount", "Lists",
    # Tabular models
    "TabularModel", "FamilyModel", "FittedModel", "FittedLinear", "Design", "Term", "Matrix",
    "EncodedRows", "CategoricalColumn", "UNSEEN", "Shape", "dense", "with_terms",
    # Coefficients and standard errors
    "RobustErrors", "absorption", "least_squares", "redundant_terms", "with_reference",
    "coefficient_table", "t_tests", "Estimates", "LinearisedFit", "sandwich", "with_errors_noted",
    # Ratings models and rankers
    "RatingsModel", "WithOffsets", "Offsets", "RatingPredictor", "Summand",
    "RatingMatrix", "RatingCounts", "TrainingRatings", "Ranker", "ItemScorer", "Feedback",
    # Metrics
    "Metric", "Predictions",
    # Feature steps
    "FeatureStep", "TrainingSet", "Transform", "Levels", "LeaveOneOutSupport",
    # Cleaning rules
    "Rule", "RuleContext", "RuleEffect",
    # Export as SQL
    "Sql", "SqlRows", "SqlTable",
    # Splits
    "Split", "Folding", "all_rows", "at_random", "k_folds",
    # Selections
    "Selection", "Selected",
    # How a model scores subsets of its terms
    "SubsetScoring", "SearchRequest", "SubsetProblem", "Scorer", "ScoreFormula", "Subset", "Move",
    "toggled",
    # Report sections
    "Section", "Answer", "Answers",
    "Blocks", "Figure", "Panel", "DataTable", "Code", "FolderView", "Record", "pluck",
    "large_groups",
    # Charts
    "Spec", "bar_chart", "interval_chart", "line_chart", "scatter", "ribbon", "rule", "chart",
    "layer", "x_axis", "y_axis",
]  # fmt: skip
