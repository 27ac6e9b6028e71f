import re

import pytest

from tests.passes.fusion.support import TARGETS, check_text

CONSTANTS = [
    *(f"int64[1] n{number} = {{{number}}}" for number in range(9)),
    *("int64[1] last = {-1}", "int64 first = {0}", "int64 second = {1}"),
    *("int64[4] flat = {0, 0, 0, 8}", "int64[5] pairs = {0, 0, 0, 4, 2}"),
    *("int64[4] heads = {0, 0, 2, 8}", "int64[8] doubling = {0, 0, 1, 1, 2, 2, 3, 3}"),
    "float[3,8] same_halves = {" + ", ".join(str(i // 8 + i % 4) for i in range(24)) + "}",
    "float[3,8] any_table = random",
]


def cut(name, source, start, end, step=1):
    return f"{name} = Slice ({source}, n{start}, n{end}, last, n{step})\n"


def interleave(name, a, b):
    return f"""{name}_a = Unsqueeze ({a}, last)
               {name}_b = Unsqueeze ({b}, last)
               {name}_pairs = Concat <axis = -1> ({name}_a, {name}_b)
               {name} = Reshape ({name}_pairs, flat)\n"""


TABLES = "cos = Cos (angles)\n sin = Sin (angles)\n"
DOUBLED = "angles = Concat <axis = -1> (half, half)\n" + TABLES
HALVES = cut("a", "x", 0, 4) + cut("b", "x", 4, 8)
EVERY_OTHER = cut("a", "x", 0, 8, 2) + cut("b", "x", 1, 8, 2)
TURN = "minus = Neg (b)\n turned = Concat <axis = -1> (minus, a)\n"
TURN_PAIRS = "minus = Neg (b)\n" + interleave("turned", "minus", "a")
SUM = "straight = Mul (x, cos)\n across = Mul (turned, sin)\n y = Add (straight, across)\n"
MEMBERS = """cos = Cos (half)
             sin = Sin (half)
             ac = Mul (a, cos)
             bs = Mul (sin, b)
             bc = Mul (b, cos)
             as = Mul (a, sin)
             new_a = Sub (ac, bs)
             new_b = Add (as, bc)\n"""
SPLIT = "(float[B,2,S,8] x, float[B,1,S,4] half) => (float[B,2,S,8] y)"
PARTIAL = SPLIT.replace("S,4]", "S,2]")
LOOKUP = "(float[B,2,S,8] x, int64[S] ids) => (float[B,2,S,8] y)"
QUARTERS = cut("a", "x", 0, 2) + cut("b", "x", 2, 4) + cut("rest", "x", 4, 8)


def looked_up(table):
    return f"angles = Gather ({table}, ids)\n" + TABLES + HALVES + TURN + SUM


SPELLINGS = {
    "halves": (SPLIT, DOUBLED + HALVES + TURN + SUM),
    "tables that the batch shares": (
        SPLIT.replace("B,1,S,4", "S,4"),
        DOUBLED + HALVES + TURN + SUM,
    ),
    "a stored table": (LOOKUP, looked_up("same_halves")),
    "heads after positions": (
        SPLIT.replace("2,S", "S,2").replace("1,S", "S,1"),
        DOUBLED + HALVES + TURN + SUM,
    ),
    "split from a projection": (
        SPLIT.replace("float[B,2,S,8] x", "float[B,S,16] raw"),
        "apart = Reshape (raw, heads)\n x = Transpose <perm = [0, 2, 1, 3]> (apart)\n"
        + (DOUBLED + HALVES + TURN + SUM),
    ),
    "interleaved": (
        SPLIT,
        interleave("angles", "half", "half") + TABLES + EVERY_OTHER + TURN_PAIRS + SUM,
    ),
    "interleaved, with tables doubled by Gather": (
        SPLIT,
        "angles = Gather <axis = 3> (half, doubling)\n" + TABLES + EVERY_OTHER + TURN_PAIRS + SUM,
    ),
    "member by member": (SPLIT, HALVES + MEMBERS + "y = Concat <axis = 3> (new_a, new_b)"),
    "as complex numbers": (
        SPLIT,
        """complex = Reshape (x, pairs)
           a = Gather <axis = -1> (complex, first)
           b = Gather <axis = -1> (complex, second)\n"""
        + MEMBERS
        + interleave("y", "new_a", "new_b"),
    ),
    "partial": (
        PARTIAL,
        DOUBLED
        + QUARTERS
        + cut("part", "x", 0, 4)
        + TURN
        + SUM.replace("(x,", "(part,").replace("y =", "rotated =")
        + "y = Concat <axis = -1> (rotated, rest)",
    ),
    "partial, member by member": (
        PARTIAL,
        QUARTERS + MEMBERS + "y = Concat <axis = 3> (new_a, new_b, rest)",
    ),
}
LOOK_ALIKES = {
    "tables of any content": (SPLIT.replace("4] half", "8] angles"), TABLES + HALVES + TURN + SUM),
    "a stored table with different halves": (LOOKUP, looked_up("any_table")),
    "tables doubled for the other layout": (SPLIT, DOUBLED + EVERY_OTHER + TURN_PAIRS + SUM),
    "halves that do not swap": (
        SPLIT,
        DOUBLED + cut("b", "x", 0, 4) + cut("a", "x", 4, 8) + TURN + SUM,
    ),
    "tables for each head": (SPLIT.replace("B,1,S", "B,2,S"), DOUBLED + HALVES + TURN + SUM),
    "a reflection": (
        SPLIT,
        HALVES
        + MEMBERS.replace("Add (as, bc)", "Sub (as, bc)")
        + "y = Concat <axis = 3> (new_a, new_b)",
    ),
    "an intermediate that is used elsewhere": (
        SPLIT[:-1] + ", float[B,2,S,8] turned)",
        DOUBLED + HALVES + TURN + SUM,
    ),
}


def graph(signature, body):
    words = set(re.findall(r"\w+", body))
    constants = ", ".join(it for it in CONSTANTS if it.split()[1] in words)
    return f"g {signature} <{constants}> {{\n{body}}}"


@pytest.mark.parametrize("target", ["onnx", "ort-cuda"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name, target, tmp_path):
    expect = "RotaryEmbedding=1 Mul=0 Neg=0"
    check_text(graph(*SPELLINGS[name]), tmp_path, args=TARGETS[target], expect=expect)


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_look_alike_is_left(name, tmp_path):
    check_text(graph(*LOOK_ALIKES[name]), tmp_path, args="--opset 23", expect="RotaryEmbedding=0")
