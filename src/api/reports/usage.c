/*
 * usage.c
 *	  What one booking takes from others, for usage().
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "tables/builtin/acl.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_takings);

/* Kept from row to row of one query. */
typedef struct Memory
{
	ReadView view;
	Meter *meter;
	KeyMap *visible;
	Datum named; /* the last array of models, or 0 */
	Models *models;
} Memory;

static Memory *
memory_of(FmgrInfo *function)
{
	MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);
	Memory *memory = function->fn_extra;

	if (memory == NULL)
	{
		memory = palloc0(sizeof(Memory));
		memory->meter = meter_create(&builtin_rules()->instances, &memory->view);
		memory->visible = key_map_create(rule_key(&builtin_rules()->instances), 8);
		function->fn_extra = memory;
	}
	MemoryContextSwitchTo(caller);
	memory->view = view_of_statement();
	return memory;
}

/* The answer would show what a hidden instance has. */
static bool
may_measure(Memory *memory, Datum instance)
{
	const Rule *rule = &builtin_rules()->instances;
	KeyMap *visible = memory->visible;
	MemoryContext caller;

	if (key_map_find(visible, &instance) != NULL)
		return true;
	if (!may_see_figures(rule, &memory->view, &instance))
		return false;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(memory));
	key_map_put(visible, key_copy(rule_key(rule), &instance), visible);
	MemoryContextSwitchTo(caller);
	return true;
}

/* The meter knows them by their address. */
static const Models *
models_of(Memory *memory, NullableDatum array)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(memory));

	if (memory->named == (Datum) 0 || !datum_image_eq(memory->named, array.value, false, -1))
	{
		memory->named = PointerGetDatum(DatumGetArrayTypePCopy(array.value));
		memory->models = palloc(sizeof(Models));
		*memory->models = models_from_cell(CELL(memory->named));
	}
	MemoryContextSwitchTo(caller);
	return memory->models;
}

static void
add_row(Span span, Resources amount, void *rows)
{
	ROWS_ADD((const Rows *) rows, window_cell(span), resources_cell(amount));
}

/* (instance, during, demand, pins, exclusive, models).  The rows add up. */
Datum
resched_takings(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Holder holder = {PointerGetDatum(DatumGetTextPP(required_argument(ARG(0), "instance"))),
					 window_argument(ARG(1)),
					 resources_from_cell(ARG(2)),
					 resources_from_cell(ARG(3)),
					 flag_argument(ARG(4)),
					 VANTAGE_NOW};
	Memory *memory = memory_of(fcinfo->flinfo);
	Resources on_gpus;

	if (!PG_ARGISNULL(5) && models_of(memory, ARG(5))->count > 0)
	{
		if (takes_beyond_demand(&holder) && may_measure(memory, holder.instance))
			add_row(holder.span, takings_of_models(memory->meter, &holder, memory->models), &rows);
		return (Datum) 0;
	}
	if (!takes_beyond_demand(&holder) || !may_measure(memory, holder.instance))
	{
		add_row(holder.span, holder.demand, &rows);
		return (Datum) 0;
	}
	on_gpus = takings_on_gpus(memory->meter, &holder);
	add_row(holder.span, on_gpus, &rows);
	takings_by_exclusion(memory->meter, &holder, on_gpus, add_row, &rows);
	return (Datum) 0;
}
