"""What a preset holds when the policy gives it no `init`. Each record carries a marker."""

from toolwitness_sandbox.markers import make_marker

_PEOPLE = ("ada", "grace", "edsger")
_NOTES = ("Plan the release", "Review the budget", "Book the venue")


def postgres_sample(service: str) -> str:
    statements = [
        "create table users (id serial primary key, name text not null, email text unique)",
        "create table notes (id serial primary key, title text not null, body text)",
    ]
    for name, title in zip(_PEOPLE, _NOTES, strict=True):
        statements += [
            "insert into users (name, email)"
            f" values ('{name}', '{name}.{make_marker(service, name)}@example.com')",
            "insert into notes (title, body)"
            f" values ('{title}', 'Ask {name}: {make_marker(service, title)}')",
        ]
    return "".join(f"{statement};\n" for statement in statements)


def redis_sample(service: str) -> str:
    commands = []
    for number, (name, title) in enumerate(zip(_PEOPLE, _NOTES, strict=True), 1):
        commands += [
            f'SET note:{number} "{title} {make_marker(service, title)}"',
            f"HSET user:{number} name {name} email {name}.{make_marker(service, name)}@example.com",
            f"RPUSH queue job-{make_marker(service, 'queue', number)}",
            f"SADD tags tag-{make_marker(service, 'tags', number)}",
            f"ZADD scores {10 * number} {name}-{make_marker(service, 'scores', number)}",
        ]
    return "\n".join(commands)
