/*
 * names.c
 *	  Reading the names of tables and columns that are given as text.
 *
 * A name is read as in SQL.  If that finds nothing, it is taken exactly as it
 * is written, since ORMs make columns such as "roomId".
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "api/constraint/constraint.h"
#include "tables/read/table_desc.h"

static char *
trimmed(const char *start, const char *end)
{
	while (start < end && scanner_isspace(*start))
		start++;
	while (start < end && scanner_isspace(end[-1]))
		end--;
	return pnstrdup(start, end - start);
}

List *
names_split(const char *text, char separator)
{
	List *parts = NIL;
	const char *start = text;
	bool quoted = false;

	for (; *text != '\0'; text++)
	{
		quoted ^= *text == '"';
		if (*text == separator && !quoted)
		{
			parts = lappend(parts, trimmed(start, text));
			start = text + 1;
		}
	}
	return lappend(parts, trimmed(start, text));
}

/* Empty unless the text is one identifier. */
static const char *
as_in_sql(const char *written)
{
	List *names;

	return SplitIdentifierString(pstrdup(written), ',', &names) && list_length(names) == 1 ? linitial(names) : "";
}

char *
name_as_written(const char *written)
{
	char *name = pstrdup(written[0] == '"' ? as_in_sql(written) : written);

	if (name[0] == '\0')
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a name", written),
				errhint("Give a name, or leave it out to have one chosen."));
	truncate_identifier(name, (int) strlen(name), true);
	return name;
}

bool
name_matches(const char *written, const char *name)
{
	return strcmp(as_in_sql(written), name) == 0 || strcmp(written, name) == 0;
}

static AttrNumber
find_column(Oid relid, const char *written)
{
	AttrNumber column = get_attnum(relid, as_in_sql(written));

	if (column <= 0 && strlen(written) < NAMEDATALEN)
		column = get_attnum(relid, written);
	return Max(column, 0);
}

AttrNumber
column_named(Oid relid, const char *written)
{
	AttrNumber column = find_column(relid, written);

	if (column == 0)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of table \"%s\" does not exist", written, get_rel_name(relid)),
				errhint("Name a column.  For an expression, or a column of another table, guard a view that has it."));
	require_stored_column(relid, column);
	return column;
}

List *
columns_named(Oid relid, const char *written)
{
	List *names = find_column(relid, written) != 0 ? list_make1(pstrdup(written)) : names_split(written, ',');
	List *columns = NIL;

	foreach_ptr (char, name, names)
	{
		AttrNumber column = column_named(relid, name);

		if (list_member_int(columns, column))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("column \"%s\" is named twice", (char *) name),
					errhint("Name each column once.  One date by itself is a window of that day."));
		columns = lappend_int(columns, column);
	}
	return columns;
}
