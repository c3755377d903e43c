"""Random patterns and logs over a small alphabet, so that they often meet."""

WORDS = [
    "ok",
    "OK",
    "fail",
    "Fail",
    "skip",
    "kiss",
    "é",
    "Éa",
    "ab",
    "7",
    "42",
    "٤٢",
    "=",
    ":",
    "\u212aiss",
    "fa\u0131l",
    "\u017fkip",
]
GAPS = [" ", " ", " ", "", "  ", "\t", "\f", "\u2028", "-"]
LINE_ENDS = ["\n"] * 6 + ["\r\n", "\r\r\n", "\r"]
ESCAPES = ["\x1b[0m", "\x1b[1;32m", "\x1b[K", "\x1b(B", "\x1b]0;ok fail\x07", "\x1b[8mha://ok+7==\x1b[0m"]
CLASSES = [
    r"\d", r"\w", r"\s", r"\S", r"\W", r"\D", ".", "[a-f]", "[^:]", "[^]k]", r"[\s:]", r"[\s\S]", r"[^\S]", "[ko]",
    r"[\d=]", r"[\s,]", r"[\D]",
    r"\p{L}", r"\P{L}", r"\n", r"\x0a", "[[:space:]]", r"[\x00-z]", r"\X", r"\R", "(?s:.)", "[A-Z]",
]  # fmt: skip
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", r"\m"]
REPEATS = ["+", "*", "?", "{2}", "{1,2}", "+?", "*+", "{2,}"]
GROUPS = ["?:", "?:", "?:", "?>", "?i:", "?i:", "?a:", "?u:", "?s:", "?m:", "?-i:", "?|"]
FLAGS = [""] * 8 + ["(?i)", "(?i)", "(?a)", "(?m)", "(?s)", "(?V1i)", "(?x)"]


def fragment(random, depth=0):
    """A pattern with no group."""
    parts = []
    for _ in range(random.choice([1, 1, 1, 1, 2, 3])):
        roll = random.random()
        if roll < 0.45:
            parts.append(random.choice([*WORDS[:13], "[ ]"]) + (random.choice(REPEATS) if roll < 0.06 else ""))
        elif roll < 0.72:
            parts.append(random.choice(CLASSES) + random.choice(["", *REPEATS]))
        elif roll < 0.82 or depth > 1:
            parts.append(random.choice(ANCHORS))
        elif roll < 0.92:
            branches = "|".join(fragment(random, depth + 1) for _ in range(random.choice([1, 2, 3])))
            parts.append(f"({random.choice(GROUPS)}{branches}){random.choice(['', '', '?', '{2}'])}")
        else:
            parts.append(f"({random.choice(['?=', '?!', '?<=', '?<!'])}{fragment(random, depth + 1)})")
    return "".join(parts)


def pattern(random, group=None):
    def maybe():
        return fragment(random) if random.random() < 0.25 else ""

    middle = f"(?P<{group}>{fragment(random)})" if group else fragment(random)
    if group and random.random() < 0.15:
        middle += random.choice(["?", f".?(?P={group})"])
    return random.choice(FLAGS) + maybe() + (r"\K" if random.random() < 0.05 else "") + middle + maybe()


def log(random):
    coloured, plain_ends, quiet = random.random() < 0.5, random.random() < 0.5, random.random()
    words = WORDS if random.random() < 0.5 else [word for word in WORDS if word.isascii()]
    unseen = random.choice([0, 0, 0.3])
    lines = []
    for _ in range(random.randrange(30)):
        line = "".join(random.choice(words) + random.choice(GAPS) for _ in range(random.randrange(5)))
        line = "zzz zz" if random.random() < quiet else line.rstrip(" ") if random.random() < 0.7 else line
        if coloured:
            line = "".join(random.choice(ESCAPES) + c if random.random() < 0.1 else c for c in line)
        lines.append(line + ("\n" if plain_ends else random.choice(LINE_ENDS)))
        if random.random() < unseen:
            lines[-1] = "".join(c + random.choice(["\0", "\0", "\ufeff", ""]) for c in lines[-1])
    return "".join(lines) + random.choice(["", "", "ok 7"])
