/*
 * pick_gpus.c
 *	  Which GPUs a booking would get on one instance.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "placement/gpu_pick.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_pick_gpus);
VERSIONED_FUNCTION(resched_gpu_strategies);

/* None for NULL. */
static Ordinals
ordinals_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	Ordinals ordinals = {0};
	Datum *elements;
	bool *nulls;

	if (PG_ARGISNULL(position))
		return ordinals;
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(position),
					  INT4OID,
					  sizeof(int32),
					  true,
					  TYPALIGN_INT,
					  &elements,
					  &nulls,
					  &ordinals.count);
	ordinals.items = palloc(ordinals.count * sizeof(int));
	for (int i = 0; i < ordinals.count; i++)
	{
		if (nulls[i] || DatumGetInt32(elements[i]) < 0)
			ereport(ERROR,
					errcode(nulls[i] ? ERRCODE_NULL_VALUE_NOT_ALLOWED : ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("an element of \"%s\" must not be %s", name, nulls[i] ? "null" : "negative"),
					errhint("List ordinals, as resched.devices has them."));
		ordinals.items[i] = DatumGetInt32(elements[i]);
	}
	return ordinals;
}

/* (instance, during, demand, models, cards, numa, keep, among, gpu_strategy) */
Datum
resched_pick_gpus(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	BookingSpec spec = {
		.demand = demand_argument(ARG(2)), .models = models_from_cell(ARG(3)), .gpus = count_argument(ARG(4), "cards")};
	Ordinals among = ordinals_argument(fcinfo, 7, "among");
	GpuHints hints = {
		ordinals_argument(fcinfo, 5, "numa"), ordinals_argument(fcinfo, 6, "keep"), PG_ARGISNULL(7) ? NULL : &among};
	const char *strategy = optional_text_argument(ARG(8));
	FitCheck fit = fit_begin(&view, &spec);
	KeyTimeline *kt;
	Assignment assignment;
	GpuPick *picks;

	gpu_strategy_check(strategy);
	report_gpu_status(&fit.demand);
	require_valid(
		fit.demand.gpus.count != 0, "the demand asks for no GPU", "Give it gpu, such as 'gpu=0.5', or gpu_mem.");
	kt = fit_read(&fit, instance, span);
	if (!fit_place(&fit, kt, span, ASSUME_SETTLED, &assignment))
		return (Datum) 0;
	picks = choose_gpus_with_hints(kt, &fit.demand.gpus, strategy, hints);
	for (int i = 0; picks != NULL && i < fit.demand.gpus.count; i++)
		ROWS_ADD(&rows,
				 CELL(Int32GetDatum(picks[i].ordinal)),
				 amount_cell(picks[i].share),
				 picks[i].memory == MEMORY_UNKNOWN ? NULL_CELL : amount_cell(picks[i].memory));
	return (Datum) 0;
}

Datum
resched_gpu_strategies(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);

	for (GpuStage stage = STAGE_FILTER; stage <= STAGE_BIND; stage++)
		for (const GpuStrategy *strategy = gpu_strategies(stage); strategy->name != NULL; strategy++)
			ROWS_ADD(
				&rows, text_cell(gpu_stage_name(stage)), text_cell(strategy->name), text_cell(strategy->description));
	return (Datum) 0;
}
