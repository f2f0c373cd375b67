/*
 * questions.c
 *	  The questions about a constraint on a user's own table.
 *
 * Each starts with (relation, key) or (relation), and ends with (name) and
 * then (dimension) if it has them.  Keys and windows are of the table's types.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/common/steps.h"
#include "api/constraint/constraint.h"
#include "placement/earliest.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"
#include "tables/read/violations.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_remaining);
VERSIONED_FUNCTION(resched_remaining_timeline);
VERSIONED_FUNCTION(resched_first_opening);
VERSIONED_FUNCTION(resched_violations);

static Oid
argument_type(FunctionCallInfo fcinfo, int position)
{
	return getBaseType(get_fn_expr_argtype(fcinfo->flinfo, position));
}

static const Rule *
rule_argument(FunctionCallInfo fcinfo, int name_position)
{
	Oid relid = DatumGetObjectId(required_argument(ARG(0), "relation"));
	const char *name = optional_text_argument(ARG(name_position));
	List *rules;
	const Rule *rule;

	lock_existing_table(relid, AccessShareLock);
	rules = table_rules(relid);
	rule = name == NULL && list_length(rules) == 1 ? linitial(rules)
												   : rule_of_trigger(constraint_named(relid, name)->trigger);
	require_right_to_ask(rule);
	return rule;
}

static void
read_key_fields(const KeyShape *shape, Datum row, Datum *key)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(row);
	TupleDesc descriptor =
		lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));

	if (descriptor->natts != shape->count)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the key has %d columns, but %d were given", shape->count, descriptor->natts),
				errhint("The view resched.constraints shows the key."));
	for (int i = 0; i < shape->count; i++)
	{
		bool isnull;
		Datum field = GetAttributeByNum(header, i + 1, &isnull);

		if (isnull)
			ereport(ERROR,
					errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("no part of the key may be null"),
					errhint("A row with a null in its key holds nothing."));
		key[i] = convert_by_text(field, TupleDescAttr(descriptor, i)->atttypid, shape->columns[i].type);
	}
}

static const Datum *
key_argument(FunctionCallInfo fcinfo, const Rule *rule, const ReadView *view)
{
	const KeyShape *shape = rule_key(rule);
	Datum value = shape->count == 0 ? (Datum) 0 : required_argument(ARG(1), "key");
	Datum *key = palloc(shape->count * sizeof(Datum));

	if (shape->count == 0)
	{
		require_valid(PG_ARGISNULL(1), psprintf("constraint \"%s\" has no key", rule->name), "Pass NULL for the key.");
		return key;
	}
	if (type_is_rowtype(argument_type(fcinfo, 1)) && !type_is_rowtype(shape->columns[0].type))
		read_key_fields(shape, value, key);
	else if (shape->count == 1)
		key[0] = convert_by_text(value, argument_type(fcinfo, 1), shape->columns[0].type);
	else
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the key has %d columns", shape->count),
				errhint("Give it as a row, such as ROW(7, 'east')."));
	if (!key_is_visible(rule, view, key))
		ereport(ERROR,
				errcode(ERRCODE_NO_DATA_FOUND),
				errmsg("key (%s) is not present in table \"%s\"",
					   key_to_cstring(shape, key),
					   get_rel_name(rule->parent->relid)),
				errhint("Ask about a key that has a row there."));
	return key;
}

/* Text is read as the table's type of range.  Another type of range would have to pass through a time zone. */
static Span
range_argument(FunctionCallInfo fcinfo, int position, const char *name, const Rule *rule)
{
	Oid needed = time_range_type(rule_time_type(rule));
	Oid given = argument_type(fcinfo, position);
	Datum range;

	if (PG_ARGISNULL(position) && rule->loads->window.start == NO_COLUMN)
		return SPAN_ALWAYS;
	range = required_argument(ARG(position), name);
	if (given != needed && given != TEXTOID)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("argument \"%s\" is of type %s", name, format_type_be(given)),
				errhint("The windows of this table are of type %s.", format_type_be(needed)));
	return window_from_range(convert_by_text(range, given, needed), rule_time_type(rule));
}

/* A window for a result, which is of the table's type of range or else text. */
static Datum
window_result(Span span, TimeType type, Oid result_type)
{
	return convert_by_text(span_to_range(span, type), time_range_type(type), result_type);
}

static AttrNumber
primary_key_column(Oid relid)
{
	Oid constraint;
	int member;

	if (!bms_get_singleton_member(get_primary_key_attnos(relid, true, &constraint), &member))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("table \"%s\" has no primary key of one column", get_rel_name(relid)),
				errhint("\"ignore\" lists rows by such a key."));
	return member + FirstLowInvalidHeapAttributeNumber;
}

/* SELECT tableoid, ctid FROM reservations WHERE id OPERATOR(pg_catalog.=) ANY ($1) */
static void
ignore_rows_argument(FunctionCallInfo fcinfo, int position, const Rule *rule, ReadView *view)
{
	Oid relid = rule->loads->relid;
	AttrNumber column = primary_key_column(relid);
	Oid type = getBaseType(get_atttype(relid, column));
	Oid given = argument_type(fcinfo, position);
	Datum value = PG_GETARG_DATUM(position);
	Oid equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
	bool is_list = type_is_array(given) || (given == UNKNOWNOID && DatumGetCString(value)[0] == '{');
	Statement find = {.sql = psprintf("SELECT tableoid, ctid FROM %s WHERE %s %s %s($1)",
									  qualified_name(relid),
									  quote_identifier(get_attname(relid, column, false)),
									  qualified_operator(equality),
									  is_list ? "ANY " : "")};
	Oid wanted = is_list ? get_array_type(type) : type;
	QueryResult rows = QUERY_RUN(&find, {wanted, convert_by_text(value, given, wanted), false});
	int64 *ids = palloc(rows.count * sizeof(int64));

	for (int i = 0; i < rows.count; i++)
		ids[i] = row_id(rule->loads,
						DatumGetObjectId(result_cell(&rows, i, 0).value),
						(ItemPointer) DatumGetPointer(result_cell(&rows, i, 1).value));
	view_ignore_ids(view, ids, rows.count);
}

static int
only_dimension(const KeyTimeline *kt)
{
	int only = NO_DIMENSION;

	for (int i = 0; i < kt->timeline.holding_count; i++)
	{
		int dimension = kt->timeline.holdings[i].dimension;

		if (dimension == DIMENSION_OCCUPANCY)
			continue;
		if (only != NO_DIMENSION && dimension != only)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("constraint \"%s\" has several dimensions", kt->rule->name),
					errhint("Say which with \"dimension\"."));
		only = dimension;
	}
	return only == NO_DIMENSION ? DIMENSION_UNITS : only;
}

/* Returns the dimension that is named, or else the only one.  It is known first, for a supply with no limit to cover
 * it. */
static int
read_in_dimension(KeyTimeline *kt, Span span, const char *name)
{
	int named = NO_DIMENSION;

	if (name != NULL && desc_has_resources(kt->rule->loads))
		named = dimensions_intern(
			kt->timeline.dimensions, CLASS_AMOUNT, asc_tolower(name, strlen(name)), (int) strlen(name));
	key_timeline_read_span(kt, span);
	return named != NO_DIMENSION ? named : only_dimension(kt);
}

static NullableDatum
limited_cell(const Extremes *extremes, Amount amount)
{
	return extremes->capacity >= AMOUNT_UNLIMITED ? NULL_CELL : amount_cell(amount);
}

/* (relation, key, during, ignore, name, dimension) */
Datum
resched_remaining(PG_FUNCTION_ARGS)
{
	const Rule *rule = rule_argument(fcinfo, 4);
	ReadView view = view_of_statement();
	const Datum *key = key_argument(fcinfo, rule, &view);
	Span span = range_argument(fcinfo, 2, "during", rule);
	KeyTimeline *kt = key_timeline_create(rule, &view, NULL, key);
	int dimension;
	Headroom room;
	NullableDatum remaining;

	require_valid(PG_ARGISNULL(3) || rule->loads->derived == NULL ||
					  (get_rel_relkind(rule->loads->relid) == RELKIND_RELATION),
				  psprintf("constraint \"%s\" cannot ignore rows", rule->name),
				  "Make the change in a transaction, ask, and roll it back.");
	if (!PG_ARGISNULL(3))
		ignore_rows_argument(fcinfo, 3, rule, &view);
	dimension = read_in_dimension(kt, span, optional_text_argument(ARG(5)));
	room = headroom_during(&kt->timeline, span, ASSUME_SETTLED);
	remaining = limited_cell(&room.extremes[dimension], room.extremes[dimension].spare);
	fcinfo->isnull = remaining.isnull;
	return remaining.value;
}

typedef struct RemainingRows
{
	Rows rows;
	TimeType type;
	int dimension;
} RemainingRows;

static void
add_remaining_row(Span span, const Headroom *room, void *state)
{
	const RemainingRows *output = state;
	const Extremes *extremes = &room->extremes[output->dimension];

	ROWS_ADD(&output->rows,
			 CELL(window_result(span, output->type, TupleDescAttr(output->rows.descriptor, 0)->atttypid)),
			 limited_cell(extremes, extremes->capacity),
			 amount_cell(extremes->used),
			 limited_cell(extremes, extremes->spare));
}

/* (relation, key, during, step, name, dimension) */
Datum
resched_remaining_timeline(PG_FUNCTION_ARGS)
{
	const Rule *rule = rule_argument(fcinfo, 4);
	RemainingRows output = {rows_begin(fcinfo), rule_time_type(rule), 0};
	ReadView view = view_of_statement();
	const Datum *key = key_argument(fcinfo, rule, &view);
	Span span = range_argument(fcinfo, 2, "during", rule);
	Steps steps = PG_ARGISNULL(3) ? (Steps){0} : steps_of(span, PG_GETARG_INTERVAL_P(3), output.type);
	KeyTimeline *kt = key_timeline_create(rule, &view, NULL, key);

	view.unlimited_loads = true;
	output.dimension = read_in_dimension(kt, span, optional_text_argument(ARG(5)));
	if (steps.count == 0)
		headroom_by_change(&kt->timeline, span, output.dimension, add_remaining_row, &output);
	else
		headroom_by_step(&kt->timeline, steps.bounds, steps.count, add_remaining_row, &output);
	return (Datum) 0;
}

/* The present, as the caller's session would write it in the table's type. */
static Instant
local_present(Instant now, TimeType type)
{
	PGFunction convert = type == TIME_DATE ? timestamptz_date : timestamptz_timestamp;

	return type == TIME_TIMESTAMPTZ ? now
									: instant_from_datum(DirectFunctionCall1(convert, TimestampTzGetDatum(now)), type);
}

/* (relation, key, amount, duration, within, name) */
Datum
resched_first_opening(PG_FUNCTION_ARGS)
{
	const Rule *rule = rule_argument(fcinfo, 5);
	TimeType type = rule_time_type(rule);
	ReadView view = view_of_statement();
	const Datum *key = key_argument(fcinfo, rule, &view);
	Dimensions *dimensions = dimensions_create(&pg_allocator);
	Datum amount = convert_by_text(required_argument(ARG(2), "amount"), argument_type(fcinfo, 2), resources_type());
	Demand demand = demand_create(dimensions, resources_from_datum(amount), false, (Models){0}, 0);
	StartSearch search = {
		duration_from_interval(DatumGetIntervalP(required_argument(ARG(3), "duration")), type, "duration"),
		range_argument(fcinfo, 4, "within", rule),
		ASSUME_SETTLED,
		NO_ROW_LIMIT};
	Span found;

	if (search.within.start == INSTANT_MIN)
		search.within.start = local_present(view.clock, type);
	if (!earliest_under_constraint(rule, &view, key, &demand, dimensions, &search, &found))
		PG_RETURN_NULL();
	PG_RETURN_DATUM(window_result(found, type, get_fn_expr_rettype(fcinfo->flinfo)));
}

static void
add_violation(const KeyTimeline *kt, const Excess *excess, void *state)
{
	const Rows *rows = state;
	const Rule *rule = kt->rule;
	TimeType type = rule_time_type(rule);

	if (may_list_key(rule, kt->view, kt->key))
		ROWS_ADD(rows,
				 text_cell(rule->name),
				 text_cell(key_to_cstring(rule_key(rule), kt->key)),
				 text_cell(dimension_name(kt->timeline.dimensions, excess->dimension)),
				 CELL(window_result(excess->span, type, TupleDescAttr(rows->descriptor, 3)->atttypid)),
				 amount_cell(excess->capacity),
				 amount_cell(excess->used));
}

/* A limit that is a column may have been higher then. */
static void
add_violation_unless_over(const KeyTimeline *kt, const Excess *excess, void *state)
{
	if (kt->rule->bounds == NULL || excess->span.end > rule_present(kt->rule, kt->view->clock))
		add_violation(kt, excess, state);
}

/* (relation, within, name) */
Datum
resched_violations(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	List *rules = table_rules(DatumGetObjectId(required_argument(ARG(0), "relation")));
	ReadView view = view_of_statement();

	if (rules == NIL || !PG_ARGISNULL(2))
		rules = list_make1(unconstify(Rule *, rule_argument(fcinfo, 2)));
	foreach_ptr (const Rule, rule, rules)
	{
		require_right_to_ask(rule);
		visit_violations(rule,
						 &view,
						 PG_ARGISNULL(1) ? SPAN_ALWAYS : range_argument(fcinfo, 1, "within", rule),
						 PG_ARGISNULL(1) ? add_violation_unless_over : add_violation,
						 &rows);
	}
	return (Datum) 0;
}
