from collections import Counter

from tests.differential import conformance
from tests.differential.mill import Mill


def test_results_stay_as_expected():
    counts, wrong = Counter(), []
    with Mill() as mill:
        for name, sample in conformance.samples():
            for label, outcome in conformance.outcomes(mill, sample, conformance.OPSETS):
                counts[outcome.split(":")[0]] += 1
                if outcome.startswith("WRONG"):
                    wrong.append(f"{name}, {label}: {outcome}")
    assert not wrong, "\n".join(wrong)
    assert counts["optimized"] > 3000
    assert counts["converted"] > 12000
    assert counts["converted, but no kernel"] < 40
