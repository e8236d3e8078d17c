"""The task of forecasting many series, as a layer over the tabular task."""
