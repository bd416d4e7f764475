"""Searches texts with SQLite's FTS5, through Python because it links the C library.

Reads {"texts": [...], "queries": [...]} and writes, for each query, the places
of its ten best texts and the seconds that the search took.
"""

import json
import re
import sqlite3
import sys
import time


def main() -> None:
    given = json.load(sys.stdin)
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE memories USING fts5(text, tokenize='porter unicode61')")
    db.executemany("INSERT INTO memories (rowid, text) VALUES (?, ?)", enumerate(given["texts"]))
    db.execute("INSERT INTO memories (memories) VALUES ('optimize')")
    answers = []
    for query in given["queries"]:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
        start = time.perf_counter()
        rows = db.execute(
            "SELECT rowid, text FROM memories WHERE memories MATCH ? ORDER BY rank LIMIT 10",
            (words,),
        ).fetchall()
        answers.append({"seconds": time.perf_counter() - start, "places": [r[0] for r in rows]})
    json.dump(answers, sys.stdout)


main()
