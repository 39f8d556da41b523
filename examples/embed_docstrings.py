"""Write the paragraphs of scikit-learn's documentation as Parquet, each with an id, its text and a vector.

Latent semantic analysis stands in for a neural embedding, so that nothing needs to be downloaded.
"""

import inspect

import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.discovery import all_estimators, all_functions

texts = {}
for name, thing in all_estimators() + all_functions():
    for number, paragraph in enumerate((inspect.getdoc(thing) or "").split("\n\n")):
        words = [word for word in paragraph.split() if word.strip("-")]
        if len(words) >= 12 and ">>>" not in words:
            texts[f"{name}.{number}"] = " ".join(words)

counts = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit_transform(texts.values())
vectors = TruncatedSVD(128, random_state=0).fit_transform(counts).astype("float32")
column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
pq.write_table(pa.table({"id": list(texts), "text": list(texts.values()), "vector": column}), "paragraphs.parquet")
print(f"Wrote paragraphs.parquet: {len(texts):,} rows")
