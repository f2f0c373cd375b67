/*
 * questions.c
 *	  The questions about a constraint on a user's own table.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/common/steps.h"
#include "api/constraint/question.h"
#include "placement/earliest.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"
#include "tables/read/violations.h"
#include "util/pg_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_remaining);
VERSIONED_FUNCTION(resched_remaining_timeline);
VERSIONED_FUNCTION(resched_first_opening);
VERSIONED_FUNCTION(resched_violations);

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

/* Returns the dimension that is named, or else the only one.  It is known first, so that an unlimited supply has it. */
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

/* (relation, key, during, ignore, name, dimension, ignore_in, time_zone) */
Datum
resched_remaining(PG_FUNCTION_ARGS)
{
	Question *question = question_begin(fcinfo, (Positions){.name = 4, .ignore = 3, .ignore_in = 6});
	Span span = range_argument(fcinfo, 2, "during", question->rule);
	KeyTimeline *kt = key_timeline_create(question->rule, &question->view, NULL, question->key);
	int dimension = read_in_dimension(kt, span, optional_text_argument(ARG(5)));
	Headroom room = headroom_during(&kt->timeline, span, ASSUME_SETTLED);
	NullableDatum remaining = limited_cell(&room.extremes[dimension], room.extremes[dimension].spare);

	question_end(question);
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

/* (relation, key, during, step, name, dimension, ignore, ignore_in, time_zone) */
Datum
resched_remaining_timeline(PG_FUNCTION_ARGS)
{
	Question *question = question_begin(fcinfo, (Positions){.name = 4, .ignore = 6, .ignore_in = 7});
	RemainingRows output = {rows_begin(fcinfo), question->type, 0};
	Span span = range_argument(fcinfo, 2, "during", question->rule);
	Steps steps = PG_ARGISNULL(3) ? (Steps){0} : steps_of(span, PG_GETARG_INTERVAL_P(3), output.type);
	KeyTimeline *kt = key_timeline_create(question->rule, &question->view, NULL, question->key);

	question->view.unlimited_loads = true;
	output.dimension = read_in_dimension(kt, span, optional_text_argument(ARG(5)));
	if (steps.count == 0)
		headroom_by_change(&kt->timeline, span, output.dimension, add_remaining_row, &output);
	else
		headroom_by_step(&kt->timeline, steps.bounds, steps.count, add_remaining_row, &output);
	question_end(question);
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

/* (relation, key, amount, duration, within, name, ignore, ignore_in, time_zone) */
Datum
resched_first_opening(PG_FUNCTION_ARGS)
{
	Question *question = question_begin(fcinfo, (Positions){.name = 5, .ignore = 6, .ignore_in = 7});
	TimeType type = question->type;
	Dimensions *dimensions = dimensions_create(&pg_allocator);
	Demand demand = amount_argument(fcinfo, 2, dimensions);
	StartSearch search = {
		.duration = duration_from_interval(DatumGetIntervalP(required_argument(ARG(3), "duration")), type, "duration"),
		.within = range_argument(fcinfo, 4, "within", question->rule),
		.assume = ASSUME_SETTLED,
		.rows_left = NO_ROW_LIMIT};
	Span skew = skew_of_bounds(question->rule);
	Span found;
	Datum window = (Datum) 0;

	if (search.within.start == INSTANT_MIN)
		search.within.start = local_present(question->view.clock, type);
	search.within = span_shift(search.within, skew);
	search.duration.microseconds = instant_shift(search.duration.microseconds, skew.end - skew.start);
	if (earliest_under_constraint(question->rule, &question->view, question->key, &demand, dimensions, &search, &found))
		window =
			window_result(span_shift(found, (Span){-skew.start, -skew.end}), type, get_fn_expr_rettype(fcinfo->flinfo));
	question_end(question);
	fcinfo->isnull = window == (Datum) 0;
	return window;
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
