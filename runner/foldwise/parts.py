"""The public base classes of foldwise's parts, and the types that writing one needs.

A subclass that sets `name` is registered as soon as it is defined. The built-in parts use these
same classes. See docs/reference/plugins.md. `foldwise.testing` has the contract tests.
"""

from foldwise.config.building import FrozenMap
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
from foldwise.core.columns import normalise_name, resolve
from foldwise.core.context import Context
from foldwise.core.errors import FitError, InputError, needless
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold, k_folds
from foldwise.core.lazy import linalg, np, pa, pd, sparse, special
from foldwise.core.messages import AggregateFinding, Finding, Harm, Note
from foldwise.core.results import Output, State, Table, aggregate_line
from foldwise.core.sql.dialects import no_sql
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
from foldwise.report.content.estimates import leads_with_estimates
from foldwise.report.drawing.charts import (
    bar_chart,
    diagonal_between,
    interval_chart,
    line_chart,
    ribbon,
    rule,
    scatter,
    truncation_note,
)
from foldwise.report.drawing.theme import BLUE, GREY, PALETTE
from foldwise.report.drawing.vega import (
    Spec,
    chart,
    layer,
    line_mark,
    quantitative,
    series_colour,
    x_axis,
    y_axis,
)
from foldwise.report.privacy import AggregateView, large_groups
from foldwise.report.view import FolderView, Record, grouped, pluck
from foldwise.report.wording import quoted, shortened
from foldwise.tabular.design.base import Design, Term, redundant_terms
from foldwise.tabular.design.encoded import UNSEEN, CategoricalColumn, EncodedRows
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.design.reference import for_every_level, with_reference
from foldwise.tabular.design.subdesigns import term_positions, with_terms, with_values
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.inference.covariance import Covariance, JointTest
from foldwise.tabular.inference.dependence import CLASSIC, Dependence, cluster_sums
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.linearised import LinearisedFit
from foldwise.tabular.inference.notes import with_errors_noted
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.linear.coefficients import coefficient_table, ratios, t_tests
from foldwise.tabular.linear.collinearity import aliasing
from foldwise.tabular.linear.fixed_effects import FixedEffects
from foldwise.tabular.linear.inference import Inference
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.linear.statistics import fit_summary, fit_table, joint_test_table
from foldwise.tabular.models.absorbing import AbsorbingModel, absorption
from foldwise.tabular.models.base import FamilyModel, FittedLinear, FittedModel, TabularModel
from foldwise.tabular.models.grouped import (
    FittedGroups,
    group_codes,
    with_group_zeros,
    without_groups,
)
from foldwise.tabular.models.robust_errors import RobustErrors
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.selection.base import Selected, Selection
from foldwise.tabular.selection.criteria import ScoreFormula
from foldwise.tabular.selection.problem import Scorer, SubsetProblem
from foldwise.tabular.selection.scoring import SearchRequest, SubsetScoring
from foldwise.tabular.selection.space import Move, Subset, toggled
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.amount import Amount
from foldwise.targets.base import Target, TargetRequest, nothing_to_learn
from foldwise.targets.classes import Classes
from foldwise.targets.families import Family
from foldwise.targets.lists import Lists
from foldwise.targets.number import Number
from foldwise.targets.objective import Objective, Readout

__all__ = [  # noqa: RUF022
    # Settings and their types
    "Settings", "Between", "Columns", "Count", "FoldCount", "NonNegative", "Positive", "Share",
    "FrozenMap",
    # Libraries, imported on first use
    "np", "pd", "pa", "linalg", "sparse", "special",
    # Arrays, results and messages
    "Arrays", "Flags", "Floats", "Integers", "Rows", "State", "Table", "Output", "aggregate_line",
    "Finding", "AggregateFinding", "Harm", "Note", "Fix", "FitError", "InputError", "needless",
    "counted", "listed", "shown", "quoted", "shortened", "normalise_name",
    # The run and its data
    "Context", "Fold", "Limits", "Cleaned", "Dataset", "resolve", "Draft", "Proposer",
    # Targets
    "Target", "TargetRequest", "OutcomeKey", "Family", "Number", "Classes", "Amount", "Lists",
    "Objective", "Readout", "nothing_to_learn",
    # Tabular models
    "TabularModel", "FamilyModel", "FittedModel", "FittedLinear", "Design", "Term", "Matrix",
    "EncodedRows", "CategoricalColumn", "UNSEEN", "Shape", "dense", "with_terms", "term_positions",
    "group_codes", "without_groups", "with_group_zeros", "with_values", "FittedGroups",
    # Coefficients and standard errors
    "RobustErrors", "absorption", "least_squares", "redundant_terms", "with_reference",
    "coefficient_table", "t_tests", "Estimates", "LinearisedFit", "sandwich", "with_errors_noted",
    "for_every_level", "ratios", "fit_table", "fit_summary", "Covariance", "JointTest",
    "Dependence", "CLASSIC", "cluster_sums", "AbsorbingModel", "Inference", "aliasing",
    "joint_test_table", "FixedEffects",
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
    "Sql", "SqlRows", "SqlTable", "no_sql",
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
    "AggregateView", "large_groups", "grouped", "leads_with_estimates",
    # Charts
    "Spec", "bar_chart", "interval_chart", "line_chart", "scatter", "ribbon", "rule", "chart",
    "layer", "x_axis", "y_axis", "quantitative", "line_mark", "series_colour", "diagonal_between",
    "truncation_note", "BLUE", "GREY", "PALETTE",
]  # fmt: skip
