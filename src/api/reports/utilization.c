/*
 * utilization.c
 *	  The reports in figures: utilization(), the steps of usage(), and format_bytes().
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "algo/gpu/by_model.h"
#include "algo/timeline/budget.h"
#include "algo/timeline/utilization.h"
#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/common/steps.h"
#include "api/reports/report.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_utilization);
VERSIONED_FUNCTION(resched_report_bounds);
VERSIONED_FUNCTION(resched_format_bytes);

typedef struct Utilization
{
	Rows rows;
	UsageGrid grid;
	Models models;
	const KeyTimeline *kt;
} Utilization;

static Steps
steps_argument(FunctionCallInfo fcinfo, Span span, int step, int time_zone)
{
	NullableDatum zone = ARG(time_zone);
	Steps whole = {palloc(2 * sizeof(Instant)), 1};

	(void) local_time_at(0, zone); /* to refuse an unknown one */
	if (!PG_ARGISNULL(step))
		return zone.isnull || !span_is_bounded(span) ? steps_of(span, PG_GETARG_INTERVAL_P(step), TIME_TIMESTAMPTZ)
													 : calendar_steps(span, PG_GETARG_INTERVAL_P(step), zone);
	whole.bounds[0] = span.start;
	whole.bounds[1] = span.end;
	return whole;
}

static Datum
numeric_of(int64 number)
{
	return NumericGetDatum(int64_to_numeric(number));
}

static Datum
area_to_numeric(Area area)
{
	Datum low = amount_to_numeric(area.low);

	if (area.high == 0)
		return low;
	return DirectFunctionCall2(
		numeric_add, DirectFunctionCall2(numeric_mul, amount_to_numeric(area.high), numeric_of(AREA_BASE)), low);
}

/* To at least 16 significant digits and six places, without trailing zeros. */
static Datum
quotient(Datum dividend, Datum divisor)
{
	Datum padded = DirectFunctionCall2(numeric_round, dividend, Int32GetDatum(6));

	return DirectFunctionCall1(numeric_trim_scale, DirectFunctionCall2(numeric_div, padded, divisor));
}

static NullableDatum
hours_cell(Area area)
{
	if (area.high == 0 && area.low % MICROSECONDS_PER_HOUR == 0)
		return amount_cell(area.low / MICROSECONDS_PER_HOUR);
	return CELL(quotient(area_to_numeric(area), numeric_of(MICROSECONDS_PER_HOUR)));
}

/* Forced bookings can use more than there is, which the hours show. */
static NullableDatum
utilization_cell(const UsageTotals *totals)
{
	if (area_is_zero(totals->capacity))
		return NULL_CELL;
	return CELL(DirectFunctionCall2(
		numeric_smaller, quotient(area_to_numeric(totals->used), area_to_numeric(totals->capacity)), numeric_of(1)));
}

static void
add_step(int step, const UsageTotals *by_dimension, void *state)
{
	const Utilization *report = state;
	const UsageGrid *grid = &report->grid;

	for (int i = 0; i < grid->dimension_count; i++)
		ROWS_ADD(&report->rows,
				 CELL(report->kt->key[0]),
				 window_cell((Span){grid->bounds[step], grid->bounds[step + 1]}),
				 text_cell(dimension_name(report->kt->timeline.dimensions, grid->dimensions[i])),
				 hours_cell(by_dimension[i].capacity),
				 hours_cell(by_dimension[i].used),
				 amount_cell(by_dimension[i].peak),
				 utilization_cell(&by_dimension[i]),
				 hours_cell(by_dimension[i].blocked));
}

static void
add_instance(const KeyTimeline *kt, void *state)
{
	Utilization *report = state;
	UsageGrid *grid = &report->grid;
	Span span = {grid->bounds[0], grid->bounds[grid->step_count]};
	Timeline timeline = report->models.count == 0
							? kt->timeline
							: timeline_of_models(&kt->timeline, span, &devices_of(kt)->gpus, &report->models);

	report->kt = kt;
	grid->dimensions = usage_dimensions(&timeline, span, &grid->dimension_count);
	usage_by_step(&timeline, grid, add_step, report);
}

/* (during, step, cluster, instance, time_zone, models) */
Datum
resched_utilization(PG_FUNCTION_ARGS)
{
	Span span = report_window(fcinfo, 0);
	Steps steps = steps_argument(fcinfo, span, 1, 4);
	Utilization report = {
		.rows = rows_begin(fcinfo),
		.grid = {.bounds = steps.bounds, .step_count = steps.count},
		.models = models_from_cell(ARG(5)),
	};

	report_on_fleet(fcinfo, 2, span, add_instance, &report);
	return (Datum) 0;
}

/* (during, step, time_zone).  The ends of time come out as the infinite timestamps. */
Datum
resched_report_bounds(PG_FUNCTION_ARGS)
{
	Steps steps = steps_argument(fcinfo, window_argument(ARG(0)), 1, 2);
	Datum *bounds = palloc((steps.count + 1) * sizeof(Datum));

	for (int i = 0; i <= steps.count; i++)
		bounds[i] = TimestampTzGetDatum(steps.bounds[i]);
	PG_RETURN_ARRAYTYPE_P(construct_array(
		bounds, steps.count + 1, TIMESTAMPTZOID, sizeof(TimestampTz), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

Datum
resched_format_bytes(PG_FUNCTION_ARGS)
{
	char figure[AMOUNT_TEXT_SIZE];

	amount_format_bytes(amount_from_numeric(PG_GETARG_DATUM(0)), figure);
	PG_RETURN_TEXT_P(cstring_to_text(figure));
}
