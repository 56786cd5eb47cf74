"""The PostgreSQL side of archiving a table and restoring it, for `notes/drop_table.py`.

PostgreSQL does not keep a table's CREATE statement, so the queries below build it from the catalog, along with
its sequences, indexes, triggers and grants. `sqlite_tables.py` has the same five functions for SQLite.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import exc, text

from carrel.errors import CarrelError, quoted
from carrel.legacy.source.archives import TableDefinition
from carrel.legacy.source.database import SourceDb, SourceRow, SourceTable

# Every query can use `t`, the table's row in pg_class with its qualified `name`, and `a`, its columns.
_WITH = """
WITH t AS (SELECT *, CAST(CAST(oid AS regclass) AS text) AS name FROM pg_class WHERE oid = :oid),
a AS (SELECT a.* FROM pg_attribute a, t WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
own_sequences AS (
  SELECT s.*, attname, attnum, deptype, CAST(CAST(seqrelid AS regclass) AS text) AS name,
    format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s', seqincrement, seqmin, seqmax,
           seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' END) AS options
  FROM pg_sequence s JOIN pg_depend ON objid = seqrelid AND classid = CAST('pg_class' AS regclass)
  JOIN a ON refobjid = attrelid AND refobjsubid = attnum)
"""
# Each of these queries gives SQL statements: first those to run before the rows are inserted, then those after.
_BEFORE_ROWS = (
    """SELECT format('CREATE SEQUENCE %s AS %s %s', name, format_type(seqtypid, NULL), options)
    FROM own_sequences WHERE deptype = 'a'""",
    """SELECT format('CREATE %sTABLE %s (%s)%s', CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, name, (
      SELECT string_agg(concat_ws(' ', quote_ident(a.attname), format_type(atttypid, atttypmod),
        CASE WHEN attcollation <> typcollation THEN 'COLLATE ' || CAST(attcollation AS regcollation) END,
        CASE attgenerated WHEN '' THEN 'DEFAULT ' || pg_get_expr(adbin, adrelid)
          ELSE format('GENERATED ALWAYS AS (%s) %s', pg_get_expr(adbin, adrelid),
                      CASE attgenerated WHEN 's' THEN 'STORED' END) END,
        CASE WHEN attidentity <> '' THEN format('GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
          CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, s.name, s.options) END,
        CASE WHEN attnotnull THEN 'NOT NULL' END), ', ' ORDER BY a.attnum)
      FROM a JOIN pg_type ON pg_type.oid = atttypid
      LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = a.attnum
      LEFT JOIN own_sequences s ON s.attnum = a.attnum AND deptype = 'i'),
      ' WITH (' || array_to_string(reloptions, ', ') || ')') FROM t""",
    """SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', s.name, t.name, attname)
    FROM own_sequences s, t WHERE deptype = 'a'""",
    """SELECT format('ALTER TABLE %s ALTER %I SET STORAGE %s', name, attname,
      CASE attstorage WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END)
    FROM t, a JOIN pg_type ON pg_type.oid = atttypid WHERE attstorage <> typstorage""",
)
_AFTER_ROWS = (
    """SELECT format('SELECT setval(%L, %s)', name, last)
    FROM own_sequences, pg_sequence_last_value(seqrelid) last WHERE last IS NOT NULL""",
    """SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', name, conname, pg_get_constraintdef(c.oid))
    FROM t JOIN pg_constraint c ON conrelid = t.oid WHERE contype IN ('p', 'u', 'c', 'x') ORDER BY conname""",
    """SELECT pg_get_indexdef(indexrelid) FROM t JOIN pg_index ON indrelid = t.oid WHERE indexrelid NOT IN (
      SELECT conindid FROM pg_constraint WHERE conrelid = t.oid AND contype <> 'f') ORDER BY 1""",
    """SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', name, conname, pg_get_constraintdef(c.oid))
    FROM t JOIN pg_constraint c ON conrelid = t.oid WHERE contype = 'f' ORDER BY conname""",
    """SELECT pg_get_triggerdef(g.oid) FROM t JOIN pg_trigger g ON tgrelid = t.oid
    WHERE NOT tgisinternal ORDER BY tgname""",
    """SELECT format('ALTER TABLE %s %s TRIGGER %I', name,
      CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END, tgname)
    FROM t JOIN pg_trigger ON tgrelid = t.oid WHERE NOT tgisinternal AND tgenabled <> 'O'""",
    "SELECT pg_get_ruledef(r.oid) FROM t JOIN pg_rewrite r ON ev_class = t.oid",
    "SELECT pg_get_statisticsobjdef(s.oid) FROM t JOIN pg_statistic_ext s ON stxrelid = t.oid",
    """SELECT format('ALTER TABLE %s ALTER %I SET STATISTICS %s', name, attname, attstattarget)
    FROM t, a WHERE attstattarget >= 0""",
    """SELECT format('ALTER TABLE %s CLUSTER ON %I', name, i.relname)
    FROM t JOIN pg_index ON indrelid = t.oid JOIN pg_class i ON i.oid = indexrelid WHERE indisclustered""",
    """SELECT format('ALTER TABLE %s REPLICA IDENTITY %s', name,
      CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' ELSE (
        SELECT format('USING INDEX %I', i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
        WHERE indrelid = t.oid AND indisreplident) END) FROM t WHERE relreplident <> 'd'""",
    """SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s %s %s', policyname, name, permissive, cmd,
      (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) role),
      'USING (' || qual || ')', 'WITH CHECK (' || with_check || ')')
    FROM t JOIN pg_policies ON format('%I.%I', schemaname, tablename) = name""",
    "SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name) FROM t WHERE relrowsecurity",
    "SELECT format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', name) FROM t WHERE relforcerowsecurity",
    """SELECT format('ALTER PUBLICATION %I ADD TABLE %s', pubname, name)
    FROM t JOIN pg_publication_rel ON prrelid = t.oid JOIN pg_publication p ON p.oid = prpubid""",
    """SELECT format('COMMENT ON %s IS %L', subject, comment) FROM t, LATERAL (
      SELECT 'TABLE ' || name, obj_description(t.oid, 'pg_class')
      UNION ALL SELECT format('COLUMN %s.%I', name, attname), col_description(t.oid, attnum) FROM a
      UNION ALL SELECT 'INDEX ' || CAST(indexrelid AS regclass), obj_description(indexrelid, 'pg_class')
        FROM pg_index WHERE indrelid = t.oid
      UNION ALL SELECT format('CONSTRAINT %I ON %s', conname, name), obj_description(oid, 'pg_constraint')
        FROM pg_constraint WHERE conrelid = t.oid) comments (subject, comment) WHERE comment IS NOT NULL""",
    "SELECT format('ALTER TABLE %s OWNER TO %s', name, CAST(relowner AS regrole)) FROM t",
    """SELECT format('GRANT %s %s TO %s %s', privilege_type, subject,
      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END,
      CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END) FROM t, LATERAL (
      SELECT 'ON ' || t.name, t.relacl
      UNION ALL SELECT format('(%I) ON %s', attname, t.name), attacl FROM a
      UNION ALL SELECT 'ON SEQUENCE ' || s.name, c.relacl FROM own_sequences s JOIN pg_class c ON c.oid = seqrelid
      ) lists (subject, list), aclexplode(list) WHERE grantee <> relowner""",
)
_IS_PLAIN = """SELECT relkind = 'r' AND reloftype = 0
  AND NOT EXISTS (SELECT FROM pg_inherits WHERE t.oid IN (inhrelid, inhparent)) FROM t"""
_DEPENDENTS = """
SELECT format('the foreign key %I of %s', conname, CAST(conrelid AS regclass))
FROM t JOIN pg_constraint ON confrelid = t.oid AND conrelid <> t.oid
UNION SELECT format('the view %s', CAST(ev_class AS regclass))
FROM t JOIN pg_depend ON refobjid = t.oid AND classid = CAST('pg_rewrite' AS regclass)
JOIN pg_rewrite r ON r.oid = objid AND ev_class <> t.oid ORDER BY 1
"""


def block_writers(source: SourceDb, table: SourceTable) -> None:
    """Lock the table against writers until the transaction ends. Refuses one that cannot be archived."""
    if source.run("SHOW transaction_isolation").scalar() != "read committed":
        raise CarrelError(
            "migration_failed",
            "This transaction reads from a snapshot, which would hide a row that arrived since.",
            "Use the isolation level READ COMMITTED, or pass the URL instead of the connection.",
        )
    (is_plain_table,) = _query_catalog(source, table, [_IS_PLAIN])
    if not is_plain_table:
        raise CarrelError(
            "migration_failed",
            f"{quoted(str(table))} is a view, or is partitioned or inherited, and cannot be archived.",
            "Check it with --verify, save it with pg_dump, and drop it by hand.",
        )
    source.run(f"LOCK TABLE {source.quote(table.schema, table.name)} IN EXCLUSIVE MODE")


def dependents(source: SourceDb, table: SourceTable) -> list[str]:
    """Refuse if a view or a foreign key depends on the table, since PostgreSQL would drop it too."""
    if found := _query_catalog(source, table, [_DEPENDENTS]):
        raise CarrelError(
            "migration_failed",
            f"Dropping {quoted(str(table))} would cascade into {' and '.join(found)}. The table stays.",
            "Drop those yourself, and run --decommission again.",
        )
    return []


def define(source: SourceDb, table: SourceTable) -> TableDefinition:
    """Read the table's definition from the catalog."""
    return TableDefinition(
        columns=list(source.columns(table)),
        computed=_query_catalog(source, table, ["SELECT attname FROM a WHERE attgenerated <> ''"]),
        before_rows=_query_catalog(source, table, _BEFORE_ROWS),
        after_rows=_query_catalog(source, table, _AFTER_ROWS),
    )


def insert(source: SourceDb, table: SourceTable, columns: Sequence[str], rows: Iterable[SourceRow]) -> None:
    """Insert archived rows. Values are in their text form, which the server parses as the column's type."""
    placeholders = ", ".join(_placeholders(source, table, columns))
    names = ", ".join(map(source.quote, columns))
    start = f"INSERT INTO {source.quote(table.schema, table.name)} ({names})".replace("%", "%%")
    source.run(f"{start} OVERRIDING SYSTEM VALUE VALUES ({placeholders})", list(map(tuple, rows)))


class _ColumnType(NamedTuple):
    name: str
    type: str


def _placeholders(source: SourceDb, table: SourceTable, columns: Sequence[str]) -> list[str]:
    """One for each column. Text that was read as bytes has to be converted back."""
    if not source.unchecked_text:
        return ["%s"] * len(columns)
    kinds = source.columns(table)
    query = "SELECT ARRAY[attname, format_type(atttypid, atttypmod)]::text[] FROM a"
    types = {row.name: row.type for row in map(_ColumnType._make, _query_catalog(source, table, [query]))}
    cast = "CAST(convert_from(%s, 'SQL_ASCII') AS {})"
    return ["%s" if kinds[name] == "binary" else cast.format(types[name]) for name in columns]


def finish(source: SourceDb, statement: str) -> str | None:
    """Run one of the statements that follow the rows. Returns a warning if it had to be weakened."""
    try:
        with source.connection.begin_nested():
            source.run(statement)
    except exc.IntegrityError:
        if " FOREIGN KEY " not in statement:
            raise
        source.run(f"{statement} NOT VALID")
        return f"Rows point to others that were deleted since, so this holds for new rows only: {statement}"
    return None


def _query_catalog(source: SourceDb, table: SourceTable, queries: Sequence[str]) -> list[Any]:
    """Run queries of one column about the table, and return all their values in one list."""
    name = {"name": source.quote(table.schema, table.name)}
    oid = source.connection.scalar(text("SELECT CAST(CAST(:name AS regclass) AS oid)"), name)
    values: list[Any] = []
    with source.settings({"search_path": "pg_catalog"}):  # so that every name is printed with its schema
        for query in queries:
            values.extend(source.connection.scalars(text(_WITH + query), {"oid": oid}))
    return values
