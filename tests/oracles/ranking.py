"""Ranking by trec_eval, through pytrec_eval, and judged@K by ir_measures. Cut-offs that it lacks cut the list."""

import ir_measures
import pytrec_eval

from oracles.means import by_sample, mean, pass_at, split, within

METRICS = ["precision@K", "recall@K", "success@K", "judged@K", "mrr", "map", "ndcg", "mrr@K", "map@K", "ndcg@K"]
METRICS += ["r_precision", "bpref", "pass@K", "pass^K"]
_CUT = {"precision": "P", "recall": "recall", "success": "success", "map": "map_cut", "ndcg": "ndcg_cut"}
_WHOLE = {"mrr": "recip_rank", "map": "map", "ndcg": "ndcg", "r_precision": "Rprec", "bpref": "bpref"}


def _ordered(rows):
    """The documents, best first. A repeat keeps its place under a name that nobody judged."""
    if "ranked" not in rows[0]:
        pairs = {(row["score"], row["doc_id"].encode()) for row in rows}
        return [document.decode() for _, document in sorted(pairs, reverse=True)]
    listed = rows[0]["ranked"]
    return [f"repeat {place}" if doc in listed[:place] else doc for place, doc in enumerate(listed)]


def _judged(cutoff, grades, rows):
    if "ranked" in rows[0]:
        listed = rows[0]["ranked"]
        run = {str(place): -float(place) for place in range(len(listed))}
        grades = {str(place): 1 for place, document in enumerate(listed) if document in grades}
    else:
        run = {row["doc_id"]: row["score"] for row in rows}
    if not run or not grades:
        return 0.0
    (found,) = ir_measures.iter_calc([ir_measures.Judged @ cutoff], {"q": grades}, {"q": run})
    return found.value


def _sample_score(stem, cutoff, relevant, rows, min_grade):
    grades = relevant if isinstance(relevant, dict) else dict.fromkeys(relevant, 1)
    if stem == "judged":
        return _judged(cutoff, grades, rows)
    grades = {document: grade for document, grade in grades.items() if grade >= 0}
    documents = _ordered(rows)
    if not grades or not documents:
        return 0.0
    measure = f"{_CUT[stem]}.{cutoff}" if cutoff and stem in _CUT else _WHOLE[stem]
    run = {document: -float(place) for place, document in enumerate(documents[:cutoff])}
    evaluator = pytrec_eval.RelevanceEvaluator({"q": grades}, {measure}, relevance_level=min_grade)
    (value,) = evaluator.evaluate({"q": run})["q"].values()
    return value


def expect(metric, truth, predictions, *, where=None, min_grade=1):
    stem, cutoff = split(metric)
    items = {row["id"]: row["relevant"] for row in truth if row.get("relevant") is not None and within(row, where)}
    given = by_sample(predictions, "id" if "id" in predictions[0] else "query_id")

    def scores(stem, cutoff):
        return {
            name: [_sample_score(stem, cutoff, gold, r, min_grade) for r in given.get(name, {}).values()]
            for name, gold in items.items()
        }

    if stem == "pass":
        return pass_at(cutoff, scores("r_precision", None), set(given))
    return mean(scores(stem, cutoff), set(given))
