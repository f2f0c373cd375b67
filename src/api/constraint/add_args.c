/*
 * add_args.c
 *	  From the arguments of add_constraint() to definitions.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"

#include "api/common/args.h"
#include "api/constraint/constraint.h"
#include "tables/constraint/user_rules.h"
#include "util/catalog.h"
#include "util/resources_datum.h"

static List *
columns_argument(FunctionCallInfo fcinfo, int position, Oid relid)
{
	return PG_ARGISNULL(position) ? NIL : columns_named(relid, optional_text_argument(ARG(position)));
}

static AttrNumber
column_argument(FunctionCallInfo fcinfo, int position, Oid relid)
{
	return PG_ARGISNULL(position) ? 0 : column_named(relid, optional_text_argument(ARG(position)));
}

static void
read_key(const List *columns, Definition *definition)
{
	if (list_length(columns) > MAX_KEY_COLUMNS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a key cannot have more than %d columns", MAX_KEY_COLUMNS),
				errhint("Combine some of them in a stored generated column."));
	definition->key_count = list_length(columns);
	for (int i = 0; i < definition->key_count; i++)
		definition->keys[i] = list_nth_int(columns, i);
}

static void
read_window(const List *columns, char *bounds, Definition *definition)
{
	require_valid(
		list_length(columns) <= 2, "\"during\" names too many columns", "Name one range, or a start and an end.");
	definition->starts = columns == NIL ? 0 : linitial_int(columns);
	if (list_length(columns) < 2)
	{
		require_valid(bounds == NULL || strcmp(bounds, "[)") == 0,
					  "\"bounds\" applies only to a window of two columns",
					  "A range has its own bounds, so leave it out.");
		return;
	}
	definition->ends = lsecond_int(columns);
	definition->bounds = bounds == NULL ? "[)" : bounds;
	require_valid(strlen(definition->bounds) == 2 && strchr("[(", definition->bounds[0]) != NULL &&
					  strchr(")]", definition->bounds[1]) != NULL,
				  psprintf("\"%s\" is not a pair of bounds", definition->bounds),
				  "The bounds are '[)', '[]', '(]' or '()'.");
}

static void
read_timing(FunctionCallInfo fcinfo, Definition *definition)
{
	const char *timing = optional_text_argument(ARG(ADD_TIMING));

	if (timing == NULL || pg_strcasecmp(timing, "immediate") == 0)
		return;
	definition->deferrable = true;
	definition->deferred = pg_strcasecmp(timing, "deferred") == 0;
	require_valid(definition->deferred || pg_strcasecmp(timing, "deferrable") == 0,
				  psprintf("there is no timing \"%s\"", timing),
				  "The timings are immediate, deferrable and deferred.");
}

/* Positions in an error count from the start of the predicate, not of the caller's statement. */
static void
locate_in_predicate(void *predicate)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(predicate);
	}
}

static bool
is_bare_expression(const ResTarget *target)
{
	return target->name == NULL &&
		   !(IsA(target->val, ColumnRef) && IsA(linitial(((const ColumnRef *) target->val)->fields), A_Star));
}

/* This mode of the parser takes what may follow SELECT, of which we allow only one bare expression. */
static Node *
parse_expression(const char *text)
{
	SelectStmt *select = castNode(SelectStmt, linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt);
	SelectStmt *bare = makeNode(SelectStmt);

	bare->targetList = select->targetList;
	bare->limitOption = select->limitOption;
	require_valid(list_length(select->targetList) == 1 && is_bare_expression(linitial(select->targetList)) &&
					  equal(select, bare),
				  "the predicate must be one expression",
				  "Write it as it would follow WHERE.");
	return linitial_node(ResTarget, select->targetList)->val;
}

static Node *
parse_predicate(char *text, Oid relid)
{
	ErrorContextCallback context = {error_context_stack, locate_in_predicate, text};
	Relation table = table_open(relid, NoLock);
	ParseState *state = make_parsestate(NULL);
	Node *predicate;
	List *columns;
	ListCell *cell;

	error_context_stack = &context;
	state->p_sourcetext = text;
	addNSItemToQuery(
		state, addRangeTableEntryForRelation(state, table, AccessShareLock, NULL, false, true), false, true, true);
	predicate = transformWhereClause(state, parse_expression(text), EXPR_KIND_INDEX_PREDICATE, "the predicate");
	assign_expr_collations(state, predicate);
	error_context_stack = context.previous;
	free_parsestate(state);
	table_close(table, NoLock);
	predicate_check(predicate);
	columns = pull_var_clause(predicate, 0);
	foreach (cell, columns)
		require_stored_column(relid, lfirst_node(Var, cell)->varattno);
	return predicate;
}

/* Storing a predicate prints and parses it, which can change its shape.  A repeated call must compare equal to that. */
static Node *
read_predicate(char *text, Oid relid)
{
	return parse_predicate(predicate_to_cstring(parse_predicate(text, relid), relid, NULL), relid);
}

static void
explain_capacity(void *unused)
{
	if (geterrcode() == ERRCODE_INVALID_TEXT_REPRESENTATION)
		errhint("\"capacity\" is a constant, such as 10 or 'cpu=4, ram=8Gi'.  For a column, give \"capacity_column\".");
}

static void
read_capacity(FunctionCallInfo fcinfo, Definition *definition)
{
	ErrorContextCallback context = {error_context_stack, explain_capacity, NULL};
	Resources capacity;

	error_context_stack = &context;
	definition->capacity = convert_by_text(
		PG_GETARG_DATUM(ADD_CAPACITY), get_fn_expr_argtype(fcinfo->flinfo, ADD_CAPACITY), resources_type());
	error_context_stack = context.previous;
	capacity = resources_from_datum(definition->capacity);
	resources_check_units(capacity);
	if (definition->amount == 0 || getBaseType(get_atttype(definition->relid, definition->amount)) != resources_type())
		require_valid(resources_count(capacity) == 1 &&
						  resources_is_zero(capacity) == (resources_amount(capacity, "units") == 0),
					  "the capacity must be a number, as the amount is",
					  "For several dimensions, use an amount column of type resched.resources.");
}

/* "names" is the column, after any table and schema. */
static bool
is_table_named(Oid relid, List *names)
{
	int count = list_length(names);

	return (count < 2 || name_matches(list_nth(names, count - 2), get_rel_name(relid))) &&
		   (count < 3 || name_matches(linitial(names), get_namespace_name(get_rel_namespace(relid)))) && count < 4;
}

static Definition *
read_capacity_column(const char *written, Definition *definition)
{
	List *names = names_split(written, '.');
	List *parents = referenced_tables(definition->relid);
	Definition *limit_trigger = palloc(sizeof(Definition));
	AttrNumber referenced[MAX_KEY_COLUMNS];
	ListCell *cell;

	*limit_trigger = (Definition){.is_limit_trigger = true,
								  .other_relid = definition->relid,
								  .deferrable = definition->deferrable,
								  .deferred = definition->deferred,
								  .key_count = definition->key_count};
	foreach (cell, parents)
	{
		if (!is_table_named(lfirst_oid(cell), names) || !find_foreign_key(definition, lfirst_oid(cell), referenced))
			continue;
		require_valid(!OidIsValid(limit_trigger->relid),
					  psprintf("the key refers to several tables that \"%s\" could be in", written),
					  "Write it as schema.table.column.");
		limit_trigger->relid = definition->other_relid = lfirst_oid(cell);
		memcpy(limit_trigger->keys, referenced, sizeof(referenced));
	}
	require_valid(OidIsValid(limit_trigger->relid),
				  psprintf("no foreign key leads from the key to \"%s\"", written),
				  "Write capacity_column as table.column.  For an expression, or with no foreign key from exactly the "
				  "key's columns, give a table or view as \"supply\".");
	require_valid(limit_trigger->relid != definition->relid,
				  "the limit cannot be in the table that it limits",
				  "Keep the limits in a table of their own.");
	limit_trigger->limit = column_named(limit_trigger->relid, llast(names));
	return limit_trigger;
}

static Definition *
supply_begin(Definition *definition, Oid relid)
{
	lock_own_table(relid, AccessShareLock);
	definition->supply = palloc(sizeof(Definition));
	*definition->supply = (Definition){.relid = relid, .is_derived = true};
	return definition->supply;
}

static void
read_supply(FunctionCallInfo fcinfo, Definition *definition)
{
	Definition *supply = supply_begin(definition, PG_GETARG_OID(ADD_SUPPLY));
	List *key = columns_argument(fcinfo, ADD_SUPPLY_KEY, supply->relid);

	for (int i = 0; PG_ARGISNULL(ADD_SUPPLY_KEY) && i < definition->key_count; i++)
	{
		char *name = get_attname(definition->relid, definition->keys[i], false);

		require_valid(get_attnum(supply->relid, name) > 0,
					  psprintf("the supply has no column \"%s\"", name),
					  "Name its columns for the key in \"supply_key\".");
		key = lappend_int(key, get_attnum(supply->relid, name));
	}
	require_valid(list_length(key) <= definition->key_count,
				  "\"supply_key\" has more columns than the key",
				  "Name the supply's columns for the first of the key's.");
	read_key(key, supply);
	read_window(columns_argument(fcinfo, ADD_SUPPLY_DURING, supply->relid), NULL, supply);
	supply->amount = column_argument(fcinfo, ADD_SUPPLY_AMOUNT, supply->relid);
}

/* A derived constraint has no limit trigger, but the parent's column says the same as a supply. */
static void
limit_to_supply(const Definition *limit_trigger, Definition *definition)
{
	Definition *supply = supply_begin(definition, limit_trigger->relid);

	supply->key_count = limit_trigger->key_count;
	memcpy(supply->keys, limit_trigger->keys, sizeof(supply->keys));
	supply->amount = limit_trigger->limit;
	definition->other_relid = InvalidOid;
}

static bool
needs_deriving(const Definition *definition)
{
	return get_rel_relkind(definition->relid) == RELKIND_VIEW || definition->supply != NULL ||
		   definition->key_count == 0 || definition->starts == 0 ||
		   (definition->ends == 0 && getBaseType(get_atttype(definition->relid, definition->starts)) == DATEOID);
}

static Definition *
read_limit(FunctionCallInfo fcinfo, Definition *definition)
{
	require_valid(!PG_ARGISNULL(ADD_CAPACITY) + !PG_ARGISNULL(ADD_CAPACITY_COLUMN) + !PG_ARGISNULL(ADD_SUPPLY) == 1,
				  "exactly one of \"capacity\", \"capacity_column\" and \"supply\" is needed",
				  "Give capacity => 10 for a constant limit, capacity_column => 'rooms.beds', or supply => 'stock'.");
	require_valid(!PG_ARGISNULL(ADD_SUPPLY) || (PG_ARGISNULL(ADD_SUPPLY_KEY) && PG_ARGISNULL(ADD_SUPPLY_AMOUNT) &&
												PG_ARGISNULL(ADD_SUPPLY_DURING)),
				  "there is no \"supply\" for its other arguments to describe",
				  "Give \"supply\", or leave them out.");
	require_valid(PG_ARGISNULL(ADD_CAPACITY_COLUMN) || get_rel_relkind(definition->relid) != RELKIND_VIEW,
				  "a view has no foreign key for \"capacity_column\" to follow",
				  "Give the table as \"supply\", and the column as \"supply_amount\".");
	if (!PG_ARGISNULL(ADD_CAPACITY_COLUMN))
		return read_capacity_column(optional_text_argument(ARG(ADD_CAPACITY_COLUMN)), definition);
	if (PG_ARGISNULL(ADD_SUPPLY))
		read_capacity(fcinfo, definition);
	else
		read_supply(fcinfo, definition);
	return NULL;
}

Definition *
definition_from_arguments(FunctionCallInfo fcinfo, Oid relid, Definition **limit_trigger)
{
	Definition *definition = palloc0(sizeof(Definition));

	definition->relid = relid;
	read_key(columns_argument(fcinfo, ADD_KEY, relid), definition);
	read_window(columns_argument(fcinfo, ADD_DURING, relid), optional_text_argument(ARG(ADD_BOUNDS)), definition);
	read_timing(fcinfo, definition);
	definition->amount = column_argument(fcinfo, ADD_AMOUNT, relid);
	definition->expires = column_argument(fcinfo, ADD_EXPIRES, relid);
	definition->public_load = flag_argument(ARG(ADD_PUBLIC_LOAD));
	if (!PG_ARGISNULL(ADD_PREDICATE))
		definition->predicate = read_predicate(optional_text_argument(ARG(ADD_PREDICATE)), relid);

	*limit_trigger = read_limit(fcinfo, definition);
	definition->is_derived = needs_deriving(definition);
	if (definition->is_derived && *limit_trigger != NULL)
	{
		limit_to_supply(*limit_trigger, definition);
		*limit_trigger = NULL;
	}
	return definition;
}
