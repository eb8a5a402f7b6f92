import psycopg
from procrastinate.schema import SchemaManager

# Every object of the job queue, as (kind, name, definition). Column order and whitespace do not matter.
CATALOG_QUERY = r"""
SELECT kind, name, regexp_replace(definition, '\s+', ' ', 'g') FROM (
    SELECT 'column', table_name || '.' || column_name,
           concat_ws(' ', udt_name, character_maximum_length, is_nullable, is_identity, column_default)
    FROM information_schema.columns
    UNION ALL SELECT 'index', indexname, indexdef FROM pg_indexes
    UNION ALL SELECT 'constraint', conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
    UNION ALL SELECT 'trigger', tgname, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT 'function', proname, pg_get_functiondef(oid) FROM pg_proc WHERE prokind = 'f'
        AND pronamespace = 'public'::regnamespace
    UNION ALL SELECT 'enum', enumtypid::regtype::text, string_agg(enumlabel, ' ' ORDER BY enumsortorder)
        FROM pg_enum GROUP BY enumtypid
    UNION ALL SELECT 'attribute', udt_name || '.' || attribute_name, attribute_udt_name
        FROM information_schema.attributes
) AS objects (kind, name, definition)
WHERE name LIKE 'procrastinate%' OR name LIKE 'idx_procrastinate%'
"""


def test_migrations_give_the_schema_of_the_installed_procrastinate(database_url, new_database):
    with new_database("template0") as url, psycopg.connect(url) as connection:
        connection.execute(SchemaManager.get_schema())
        expected = set(connection.execute(CATALOG_QUERY))
    with psycopg.connect(database_url) as connection:
        actual = set(connection.execute(CATALOG_QUERY))
    assert len({kind for kind, _, _ in expected}) == 7
    assert actual == expected
