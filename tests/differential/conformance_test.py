from collections import Counter

from tests.differential import conformance
from tests.differential.mill import Mill

# Either side of the versions that changed most. The script's `--opsets all` tries every one.
OPSETS = [7, 10, 12, 17, 26]


def test_results_stay_as_expected():
    counts, wrong = Counter(), []
    with Mill() as mill:
        for folder in conformance.folders():
            sample = conformance.load(folder)
            for label, outcome in conformance.outcomes(mill, sample, OPSETS) if sample else ():
                counts[outcome.split(":")[0]] += 1
                if outcome.startswith("WRONG"):
                    wrong.append(f"{folder.name}, {label}: {outcome}")
    assert not wrong, "\n".join(wrong)
    assert counts["optimized"] > 3000
    assert counts["converted"] > 12000
    assert counts["converted, but no kernel"] < 30
