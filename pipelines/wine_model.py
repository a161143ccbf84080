"""The Python behind wine.ply. It knows nothing of PyPlyne."""

import pickle

import polars as pl
from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LABEL = "cultivar"


def load():
    wines = load_wine()
    return pl.DataFrame(wines.data, schema=wines.feature_names).with_columns(pl.Series(LABEL, wines.target))


def split(wines, seed):
    return train_test_split(wines, test_size=0.3, random_state=seed, stratify=wines[LABEL])


def classifier(strength):
    return make_pipeline(StandardScaler(), LogisticRegression(C=1 / strength))


def arrays(wines):
    return wines.drop(LABEL).to_numpy(), wines[LABEL].to_numpy()


def cross_validate(train, strength):
    return {"strength": strength, "accuracy": float(cross_val_score(classifier(strength), *arrays(train)).mean())}


def fit(train, strength):
    return classifier(strength).fit(*arrays(train))


def accuracy(model, test):
    return float(model.score(*arrays(test)))


def save(model, path):
    with open(path, "wb") as file:
        pickle.dump(model, file)


def plot(model, test, title, path):
    figure = Figure()
    axes = figure.subplots()
    ConfusionMatrixDisplay.from_estimator(model, *arrays(test), ax=axes)
    axes.set_title(title)
    figure.savefig(path)
