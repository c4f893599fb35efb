"""Learn one model of a table, then ask it anything."""

import pandas as pd
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from skspn import MSPNDensityEstimator, SPNDensityEstimator
from skspn.datasets import make_mixed_table

print("== Customers: numbers, text, categories, dates and missing cells ==")
train, test = train_test_split(make_mixed_table(2000, random_state=0), random_state=0)
model = MSPNDensityEstimator(random_state=0).fit(train)
print(train.head(), model.circuit_, sep="\n\n")
print(f"Held-out log-likelihood: {model.score(test):.2f} nats a row")

young = {"age": pd.Interval(25, 40), "job": ["clerk", "engineer"]}
print("\nAmong clerks and engineers of 26 to 40:")
print(f"  P(premium plan) = {model.probability({'plan': 'premium'}, given=young):.2f}")
print(f"  P(no claim)     = {model.probability({'claims': 0}, given=young):.2f}")
print(f"  mean income     = {model.expectation('income', given=young):.1f}")

print("\nSynthetic retired customers:", model.sample(4, given={"job": "retired"}), sep="\n")
holed = test[test.isna().any(axis=1)].head(3)
print("\nRows with holes:", holed, "\nFilled in:", model.impute(holed), sep="\n")

print("\n== Fisher's irises, with Gaussian leaves ==")
iris = load_iris(as_frame=True)
flowers = iris.data.assign(species=iris.target_names[iris.target])
train, test = train_test_split(flowers, random_state=0)
model = SPNDensityEstimator(random_state=0).fit(train)
print(f"Held-out log-likelihood: {model.score(test):.2f} nats a row")
print("\nSpecies, given petals 4.5 to 5 cm long:")
print(
    model.distribution("species", {"petal length (cm)": pd.Interval(4.5, 5)}).round(2).to_string()
)
print("\nSynthetic flowers:", model.sample(3).to_string(), sep="\n")
