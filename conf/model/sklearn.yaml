# Any installed scikit-learn-compatible regressor, by import path.
name: sklearn
