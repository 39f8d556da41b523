"""Read handwritten digits, and set aside those that the network is unsure of (UCI, from scikit-learn)."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import distsom

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
net = distsom.RBFClassifier(300, random_state=0).fit(X, y)
quality = net.evaluate(X_test, y_test)
print(quality)

sure = net.predict_proba(X_test).max(axis=1) > 0.9
print(f"Sure of {sure.mean():.0%} of the digits, and right about {net.score(X_test[sure], y_test[sure]):.1%} of those")
distsom.plot.confusion_matrix(quality).figure.savefig("confusion.png")
print("Wrote confusion.png")
