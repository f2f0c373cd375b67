/*
 * check_constraints.c
 *	  The CHECK constraints of the tables that setup() makes.
 *
 * They raise their own errors, so that bad input gets a data exception that
 * says what to do, and otherwise return true.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "algo/gpu/repin.h"
#include "api/common/args.h"
#include "tables/builtin/gauges.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

/* As many logical CPUs as Linux can have. */
#define MAX_DEVICES 8192

VERSIONED_FUNCTION(resched_check_booking);
VERSIONED_FUNCTION(resched_check_bound);
VERSIONED_FUNCTION(resched_check_device);
VERSIONED_FUNCTION(resched_check_quota);

static void
check_pin_names(Resources pins)
{
	ResourcesReader reader = resources_reader(pins);
	Quantity quantity;
	Pin pin;

	while (resources_next(&reader, &quantity))
		if (!pin_parse(quantity.name, quantity.length, &pin))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%.*s\" is not a pin", quantity.length, quantity.name),
					errhint("Pins look like cpu/3, gpu/0, gpu/0/mem and numa/0/ram."));
}

static void
refuse_pinned_total(const char *dimension, Amount pinned, Amount asked)
{
	char pinned_text[AMOUNT_TEXT_SIZE];
	char asked_text[AMOUNT_TEXT_SIZE];

	amount_format(pinned, pinned_text);
	amount_format(asked, asked_text);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("pins add up to %s=%s, but the demand has %s=%s", dimension, pinned_text, dimension, asked_text),
			errhint("Make them agree, or leave \"pins\" out."));
}

static void
check_pins(Resources pins, Resources demand)
{
	Amount cpus = pins_total(pins, PIN_CPU);
	Amount gpus = pins_total(pins, PIN_GPU);
	Amount memory = pins_total(pins, PIN_NUMA_MEMORY);

	check_pin_names(pins);
	if (cpus > 0 && cpus != resources_amount(demand, "cpu"))
		refuse_pinned_total("cpu", cpus, resources_amount(demand, "cpu"));
	if (pins_gpu_count(pins) > 0 && gpus != resources_amount(demand, "gpu"))
		refuse_pinned_total("gpu", gpus, resources_amount(demand, "gpu"));
	if (memory > resources_amount(demand, "ram"))
		refuse_pinned_total("ram", memory, resources_amount(demand, "ram"));
	if (pins_gpu_count(pins) > 0 && gpus == 0 && resources_amount(demand, "gpu_mem") == 0)
		refuse_pinned_total("gpu_mem", pins_total(pins, PIN_GPU_MEMORY), 0);
}

/* (during, demand, pins, state) */
Datum
resched_check_booking(PG_FUNCTION_ARGS)
{
	Resources demand = demand_argument(ARG(1));

	window_argument(ARG(0));
	if (!PG_ARGISNULL(2))
		check_pins(resources_from_datum(PG_GETARG_DATUM(2)), demand);
	if (booking_state(required_argument(ARG(3), "state")) == STATE_UNKNOWN)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a state of a booking", optional_text_argument(ARG(3))),
				errhint("The states are confirmed, held, blocked and cancelled."));
	PG_RETURN_BOOL(true);
}

/* (during, amount), of a capacity or a quota */
Datum
resched_check_bound(PG_FUNCTION_ARGS)
{
	window_argument(ARG(0));
	resources_check_units(resources_from_cell(ARG(1)));
	PG_RETURN_BOOL(true);
}

static void
check_device_number(NullableDatum number, const char *name)
{
	if (!number.isnull && DatumGetInt32(number.value) < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a device's %s must not be negative", name),
				errhint("Devices and NUMA nodes are numbered from 0."));
}

/* Ordinals are unique, so this bounds the number of devices without counting them. */
static void
check_device_ordinal(NullableDatum ordinal)
{
	check_device_number(ordinal, "ordinal");
	if (!ordinal.isnull && DatumGetInt32(ordinal.value) >= MAX_DEVICES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an instance cannot have more than %d devices of one kind", MAX_DEVICES),
				errhint("Number them from 0 to %d.", MAX_DEVICES - 1));
}

static void
check_device_memory(Amount memory)
{
	if (memory > 0 && memory < 1000000 * AMOUNT_ONE)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a device's memory of %d bytes is too small to be meant", (int) (memory / AMOUNT_ONE)),
				errhint("Memory is in bytes: write pg_size_bytes('80GB') for 80Gi."));
}

/* (kind, ordinal, memory, numa, share) */
Datum
resched_check_device(PG_FUNCTION_ARGS)
{
	Datum kind = required_argument(ARG(0), "kind");

	if (!text_is(kind, "cpu") && !text_is(kind, "gpu") && !text_is(kind, "numa"))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a kind of device", TextDatumGetCString(kind)),
				errhint("The kinds are cpu, gpu and numa."));
	check_device_ordinal(ARG(1));
	check_device_number(ARG(3), "numa");
	if (!PG_ARGISNULL(2))
		check_device_memory(amount_from_numeric(PG_GETARG_DATUM(2)));
	amount_from_numeric(required_argument(ARG(4), "share"));
	PG_RETURN_BOOL(true);
}

static void
check_cards_alone(NullableDatum cell)
{
	ResourcesReader reader = resources_reader(resources_from_cell(cell));
	Quantity cap;

	while (!resources_is_bare_zero(resources_from_cell(cell)) && resources_next(&reader, &cap))
		require_valid(quantity_is(&cap, "gpu") || quantity_is(&cap, "gpu_mem"),
					  "a quota with models can cap only gpu and gpu_mem",
					  "Put the other dimensions in a row of their own.");
}

/* (amount, hours, period, time_zone, models, max_duration, max_advance, max_hold) */
Datum
resched_check_quota(PG_FUNCTION_ARGS)
{
	if (!PG_ARGISNULL(2))
		(void) period_named(optional_text_argument(ARG(2)));
	require_valid(PG_ARGISNULL(2) || !PG_ARGISNULL(1),
				  "a quota with a period must have hours",
				  "Give the budget for each period in \"hours\".");
	if (!PG_ARGISNULL(3))
		(void) zone_named(optional_text_argument(ARG(3)));
	for (int i = 0; i < 2 && models_from_cell(ARG(4)).count > 0; i++)
		check_cards_alone(ARG(i));
	for (int i = 0; i < RULE_GAUGES; i++)
	{
		const Interval *rule = PG_ARGISNULL(5 + i) ? NULL : PG_GETARG_INTERVAL_P(5 + i);

		require_valid(rule == NULL || (rule->month >= 0 && rule->day >= 0 && rule->time >= 0),
					  psprintf("a quota's %s must have no negative part", rule_columns[i]),
					  "Leave it null for no limit.");
	}
	PG_RETURN_BOOL(true);
}
