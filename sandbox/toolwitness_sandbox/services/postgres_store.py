"""A PostgreSQL server's rows and schema. Sequence values and statistics are left out."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from toolwitness_sandbox.services.kind import SAMPLE_ROWS, NoAnswer
from toolwitness_sandbox.services.postgres_client import PostgresClient, Row
from toolwitness_sandbox.state import limits
from toolwitness_sandbox.state.formats.difference import Difference
from toolwitness_sandbox.state.formats.rows import Database, Rows, compare_databases, quoted

# Everything that initdb makes has a smaller number. Its superuser is role 10.
_OURS = "oid >= 16384"
_RELATIONS = f"""
with relations as (
  select c.*, c.oid::regclass::text as name from pg_class c
  where c.{_OURS} and relpersistence <> 't' and relnamespace <> 'pg_toast'::regnamespace
)"""
_TABLES = f"""{_RELATIONS}
select name, (
  select json_agg(json_build_array(
    attname, format_type(atttypid, atttypmod),
    exists (select from pg_index where indrelid = r.oid and indisprimary and attnum = any (indkey)),
    attidentity <> '' or coalesce(pg_get_expr(adbin, adrelid) like 'nextval(%', false),
    attgenerated <> ''
  ) order by attnum)
  from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum
  where attrelid = r.oid and attnum > 0 and not attisdropped
), relkind = 'r'
from relations r where relkind in ('r', 'm') and relispopulated order by oid"""
# Of the objects in these catalogues, the row itself is compared.
_BY_ROW = "\n".join(
    "union all select pg_describe_object(tableoid, oid, 0), (to_jsonb(o) - 'oid')::text"
    f" from pg_{name} o where {_OURS}"
    for name in (
        *("cast", "collation", "event_trigger", "foreign_server", "operator", "publication"),
        *("publication_rel", "statistic_ext", "ts_config", "ts_dict", "user_mapping"),
    )
)
_SCHEMA = f"""{_RELATIONS}, functions as (
  select * from pg_proc where {_OURS} and pronamespace::regnamespace::text not like 'pg\\_temp%'
)
select case relkind when 'v' then 'view ' when 'm' then 'view ' when 'S' then 'sequence '
    when 'i' then 'index ' when 'I' then 'index ' else 'table ' end || name,
  case when relkind in ('v', 'm') then pg_get_viewdef(oid)
    when relkind in ('i', 'I') then pg_get_indexdef(oid)
    when relkind = 'S' then (
      select concat_ws(' ', seqtypid::regtype, seqstart, seqincrement, seqmin, seqmax, seqcycle)
      from pg_sequence where seqrelid = r.oid)
    else coalesce((
      select string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod)), ', '
        order by attnum)
      from pg_attribute where attrelid = r.oid and attnum > 0 and not attisdropped), '')
  end from relations r
union all select 'access to ' || name, concat_ws(' ', relowner::regrole, relacl,
  case when relrowsecurity then 'row security' end, case when relforcerowsecurity then 'forced' end)
  from relations where relkind not in ('i', 'I')
  and (relowner <> 10 or relacl is not null or relrowsecurity or relforcerowsecurity)
union all select 'options of ' || name, reloptions::text from relations where reloptions is not null
union all select 'column ' || name || '.' || attname,
  concat_ws(' ', case when attnotnull then 'not null' end, pg_get_expr(adbin, adrelid), attacl)
  from relations r join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
  left join pg_attrdef on adrelid = attrelid and adnum = attnum
  where relkind in ('r', 'p') and (attnotnull or adbin is not null or attacl is not null)
union all select 'constraint ' || conname || ' on ' || name, pg_get_constraintdef(c.oid)
  from pg_constraint c join relations r on r.oid = conrelid
union all select 'trigger ' || tgname || ' on ' || name, pg_get_triggerdef(t.oid)
  from pg_trigger t join relations r on r.oid = tgrelid where not tgisinternal
union all select 'firing of ' || tgname || ' on ' || name,
  case tgenabled when 'D' then 'disabled' when 'R' then 'replica' else 'always' end
  from pg_trigger join relations r on r.oid = tgrelid where tgenabled <> 'O'
union all select 'policy ' || polname || ' on ' || name, concat_ws(' ', polcmd, polpermissive,
  polroles::regrole[], pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
  from pg_policy join relations r on r.oid = polrelid
union all select 'rule ' || rulename || ' on ' || name, pg_get_ruledef(w.oid)
  from pg_rewrite w join relations r on r.oid = ev_class where rulename <> '_RETURN'
union all select 'function ' || oid::regprocedure,
  coalesce(nullif(prosrc, ''), pg_get_functiondef(oid)) from functions
union all select 'options of ' || oid::regprocedure, options from (
    select oid, concat_ws(' ', nullif(proowner, 10)::regrole, proacl, proconfig,
      case when prosecdef then 'security definer' end, nullif(provolatile, 'v')) as options
    from functions) f where options <> ''
union all select 'type ' || oid::regtype, concat_ws(' ', (
    select string_agg(enumlabel, ', ' order by enumsortorder) from pg_enum where enumtypid = t.oid
  ), (
    select string_agg(pg_get_constraintdef(c.oid), ', ' order by conname)
    from pg_constraint c where contypid = t.oid
  ), typdefault, typacl) from pg_type t where {_OURS} and typtype in ('e', 'd', 'r')
union all select 'schema ' || nspname, concat_ws(' ', nullif(nspowner, 10)::regrole, nspacl)
  from pg_namespace where nspname !~ '^pg_'
union all select pg_describe_object(tableoid, oid, 0), defaclacl::text from pg_default_acl
{_BY_ROW}
union all select 'extension ' || extname, extversion from pg_extension
union all select 'comment on ' || pg_describe_object(classoid, objoid, objsubid), description
  from pg_description where obj{_OURS}
union all select 'large object ' || oid, md5(lo_get(oid)) from pg_largeobject_metadata"""
_CLUSTER = """
select 'database ' || datname, concat_ws(' ', nullif(datdba, 10)::regrole, datacl,
  nullif(datconnlimit, -1)) from pg_database
union all select 'role ' || rolname, concat_ws(' ', case when rolsuper then 'superuser' end,
  case when rolcanlogin then 'login' end, case when rolcreatedb then 'createdb' end,
  case when rolcreaterole then 'createrole' end, case when rolreplication then 'replication' end,
  case when rolbypassrls then 'bypassrls' end, case when not rolinherit then 'noinherit' end,
  nullif(rolconnlimit, -1), rolvaliduntil, left(md5(rolpassword), 8))
  from pg_authid where rolname !~ '^pg_'
union all select 'member ' || member::regrole || ' of ' || roleid::regrole,
  case when admin_option then 'admin' else '' end from pg_auth_members
union all select concat_ws(' ', 'settings', setdatabase, setrole), setconfig::text
  from pg_db_role_setting"""
_DATABASES = "select datname from pg_database where datallowconn and not datistemplate order by 1"
_MAX_DATABASES = 20


class PostgresStore:
    def __init__(self, connect: Callable[[str], PostgresClient], database: str) -> None:
        self._connect = connect
        self._name = database
        self._client: PostgresClient | None = None
        self._transactions = ""
        self._state = self._seeded = Database()
        self._tables: list[Row] = []

    def begin(self) -> None:
        self.differences()
        self._seeded = self._state
        with self._session() as client:
            (self._tables,) = client.query(_TABLES)

    def differences(self) -> list[Difference]:
        # A connection that the server has ended, as it may, gets one more try.
        try:
            state = self._look()
        except (ConnectionError, NoAnswer):
            state = self._look()
        before, self._state = self._state, state
        return [] if state is before else list(compare_databases(before, state))

    def passages(self) -> Iterable[tuple[str, str]]:
        return self._state.texts()

    def tables(self) -> list[dict[str, Any]]:
        return [
            {
                "name": _short(name),
                "columns": [column[:2] for column in json.loads(columns or "[]")],
                "rows": self._seeded.tables[_short(name)].rows[:SAMPLE_ROWS],
            }
            for name, columns, _ in self._tables
        ]

    def reset(self) -> None:
        """Rows only. Triggers and foreign keys are off in this session."""
        statements = []
        for name, described, is_table in self._tables:
            seeded, now = (state.tables.get(_short(name)) for state in (self._seeded, self._state))
            if not is_table or not seeded or not now or now == seeded:
                continue
            if not set(seeded.columns) <= set(now.columns):
                continue
            stored = [at for at, column in enumerate(json.loads(described)) if not column[4]]
            columns = ", ".join(quoted(seeded.columns[at]) for at in stored)
            rows = ", ".join(
                f"({', '.join(_literal(row[at]) for at in stored)})" for row in seeded.rows
            )
            statements.append(f"delete from only {name}")
            if rows:
                statements.append(
                    f"insert into {name} ({columns}) overriding system value values {rows}"
                )
        if statements:
            with self._session() as client:
                client.query(";".join(statements))
            self.differences()

    def close(self) -> None:
        if client := self._client:
            self._client = None
            client.close()

    @contextmanager
    def _session(self) -> Iterator[PostgresClient]:
        self._client = self._client or self._connect(self._name)
        try:
            yield self._client
        except BaseException:
            self.close()
            raise

    def _look(self) -> Database:
        with self._session() as client:
            # Every write takes a transaction number, in whichever database it is made.
            [[(transactions,)]] = client.query("select txid_current_snapshot()::text")
            if transactions == self._transactions:
                return self._state
            shared, names = client.query(f"{_CLUSTER}; {_DATABASES}")
            state = Database(schema=dict(shared))
            _read(client, state, "")
        if len(names) > _MAX_DATABASES:
            raise NoAnswer(f"it has more than {_MAX_DATABASES} databases")
        for (name,) in names:
            if name != self._name:
                with closing(self._connect(name)) as other:
                    _read(other, state, f"{name}/")
        self._transactions = transactions
        return state


def _read(client: PostgresClient, state: Database, prefix: str) -> None:
    tables, schema = client.query(f"{_TABLES}; {_SCHEMA}")
    for name, definition in schema:
        kind, _, rest = _short(name).partition(" ")
        state.schema[f"{kind} {prefix}{rest}"] = _short(definition or "")
    if not tables:
        return
    selects = (f"select * from only {name} limit {limits.RECORDS + 1}" for name, *_ in tables)
    for (name, described, _), rows in zip(tables, client.query(";".join(selects)), strict=True):
        if len(rows) > limits.RECORDS:
            raise NoAnswer(f"{name} has more than {limits.RECORDS:,} rows")
        columns = json.loads(described or "[]")
        key = [column for column in columns if column[2]]
        state.tables[prefix + _short(name)] = Rows(
            columns=tuple(column[0] for column in columns),
            key=tuple(column[0] for column in key),
            rows=rows,
            serial=key[0][0] if len(key) == 1 and key[0][3] else "",
        )


def _short(text: str) -> str:
    return text.replace(" public.", " ").removeprefix("public.")


def _literal(value: Any) -> str:
    return "null" if value is None else "'" + str(value).replace("'", "''") + "'"
