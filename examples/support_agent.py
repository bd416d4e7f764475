"""A support agent that remembers its customers, and erases one when asked.

It needs no model and no network. Start a server with --enable-erasure, set LACUNA_KEY to the owner's key, and run:

    pip install ./sdk/python
    python examples/support_agent.py
"""

import secrets

import lacuna

# A new space for each run, so that the example touches nothing else in the store.
SPACE = f"example-{secrets.token_hex(4)}"

HELP_PAGES = [
    "A late parcel can be traced under Orders.",
    "A damaged kettle is replaced free within two years.",
]


def compose(page: str | None, earlier: list[str]) -> str:
    """Write a reply from what was recalled. A real agent calls its model here."""
    reply = page or "A colleague will get back to you."
    return f"{reply} Last time you wrote: {earlier[0]}" if earlier else reply


def recall(client: lacuna.Client, query: str, only: lacuna.types.Filter) -> list[str]:
    return [result["memory"]["text"] or "" for result in client.recall(query, space=SPACE, filter=only, limit=1)]


def answer(client: lacuna.Client, customer: str, message: str) -> None:
    with client.scope() as scope:
        pages = recall(client, message, {"kind": "help"})
        earlier = recall(client, message, {"kind": "message", "subjects": [customer]})
        # The customer's own words owe nothing to what was recalled, but the reply is derived from them too.
        with client.scope(isolated=True):
            said = client.remember(message, space=SPACE, kind="message", subjects=[customer])
        scope.add(said["id"])
        reply = compose(pages[0] if pages else None, earlier)
        client.remember(reply, space=SPACE, kind="reply")
    print(f"{customer}: {message}\nagent: {reply}")


def write_digest(client: lacuna.Client) -> None:
    with client.scope():
        messages = [memory["text"] or "" for memory in client.memories(space=SPACE, kind="message")]
        client.remember("Today: " + " ".join(reversed(messages)), space=SPACE, kind="digest")


def report(client: lacuna.Client, word: str) -> None:
    kinds = sorted(memory["kind"] or "" for memory in client.memories(space=SPACE) if word in (memory["text"] or ""))
    print(f"{word} is in: {', '.join(kinds) or 'nothing'}")


def main() -> None:
    with lacuna.Client() as client:
        client.remember_batch([{"text": page, "kind": "help"} for page in HELP_PAGES], space=SPACE)
        answer(client, "ada", "My parcel to Larkspur Lane is late.")
        answer(client, "ben", "My kettle arrived damaged.")
        answer(client, "ada", "The parcel has still not come.")
        write_digest(client)
        report(client, "Larkspur")

        # Only Ada's two messages name her as their subject. The scopes tied the rest to them.
        print("ada: Please erase all you know about me.")
        erasure = client.erase(subjects=["ada"], spaces=[SPACE], reason="subject_request")
        erasure = client.wait_for_erasure(erasure["id"])
        title = client.receipt(erasure["id"]).splitlines()[0]
        print(f"agent: {erasure['count']} memories are erased. Here is your {title}.")
        report(client, "Larkspur")
        report(client, "kettle")


if __name__ == "__main__":
    main()
