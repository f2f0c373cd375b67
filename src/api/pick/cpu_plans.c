/*
 * cpu_plans.c
 *	  Which of an instance's CPUs a booking would get, and which are left to share.
 */
#include "postgres.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "placement/cpu_pick.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_cpu_plans);
VERSIONED_FUNCTION(resched_shared_cpus);

/* The search for the booking that has given pins. */
typedef struct CpuHolder
{
	Resources pins;
	Span window;
	Instant now;
	int64 id;
	Amount overlap; /* with the window; 0 until one is found */
} CpuHolder;

static Amount
ram_argument(FunctionCallInfo fcinfo, int position)
{
	ResourcesBuilder ram = {.alloc = &pg_allocator};
	Amount amount = PG_ARGISNULL(position) ? 0 : amount_from_numeric(PG_GETARG_DATUM(position));

	resources_add(&ram, "ram", (int) strlen("ram"), amount);
	resources_check_units(resources_finish(&ram));
	return amount;
}

/* Several bookings may have the same pins.  The one that covers most of the window is meant. */
static void
consider_holder(const TableDesc *desc, const RowVersion *version, void *state)
{
	CpuHolder *holder = state;
	Span common = span_intersect(version->span, holder->window);
	Amount overlap = (Amount) common.end - common.start;
	int64 id = DatumGetInt64(version->values[BOOKING_ID]);

	if (version->nulls[BOOKING_STATE] ||
		booking_expiry(booking_state(version->values[BOOKING_STATE]), version_cell(version, BOOKING_EXPIRES_AT)) <=
			holder->now ||
		!resources_equal(resources_from_cell(version_cell(version, BOOKING_PINS)), holder->pins))
		return;
	if (overlap > holder->overlap || (overlap == holder->overlap && id < holder->id))
	{
		holder->id = id;
		holder->overlap = overlap;
	}
}

/* A booking does not stand in the way of its own resize. */
static void
ignore_holder(const FitCheck *fit, Datum instance, Span span, Resources pins)
{
	CpuHolder *holder = palloc(sizeof(CpuHolder));

	*holder = (CpuHolder){.pins = pins, .window = span, .now = fit->view->clock};
	scan_table(fit->builtin->instances.loads,
			   &(Selection){.key = &instance, .key_count = 1, .span = span},
			   fit->view,
			   consider_holder,
			   holder);
	if (holder->overlap > 0)
		view_ignore_ids(fit->view, &holder->id, 1);
}

/* (instance, during, cpu, ram, keep, policy, share_base, max_fragment_cores) */
Datum
resched_cpu_plans(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	CpuPinRequest request = {.cpu = amount_from_numeric(required_argument(ARG(2), "cpu")),
							 .ram = ram_argument(fcinfo, 3),
							 .keep = resources_from_cell(ARG(4)),
							 .share_base = PG_ARGISNULL(6) ? DEFAULT_SHARE_BASE : PG_GETARG_INT32(6),
							 .max_fragment_cores = PG_ARGISNULL(7) ? NO_FRAGMENT_LIMIT : PG_GETARG_INT32(7),
							 .max_plans = ALL_PLANS,
							 .policy = cpu_policy_parse(optional_text_argument(ARG(5)))};
	FitCheck fit = fit_begin(&view, &(BookingSpec){.pin_cpus = true});
	KeyTimeline *kt;
	Headroom room;
	CpuSupply supply;
	CpuPinPlan *plans;
	int count;

	if (!resources_is_zero(request.keep))
		ignore_holder(&fit, instance, span, request.keep);
	kt = fit_read(&fit, instance, span);
	room = headroom_during(&kt->timeline, span, ASSUME_SETTLED);
	supply = cpu_supply(kt, &room);
	prefer_nodes_of_gpus(&request, kt, request.keep);
	if (headroom_free(&room, DIMENSION_OCCUPANCY) < OCCUPANCY_PART)
		supply.cpu = 0;
	report_cpu_status(choose_cpus(&pg_allocator, &supply, &request, &plans, &count), &request);
	for (int i = 0; i < count; i++)
		ROWS_ADD(&rows,
				 CELL(Int32GetDatum(i + 1)),
				 plans[i].numa < 0 ? NULL_CELL : CELL(Int32GetDatum(plans[i].numa)),
				 text_cell(pins_cpuset(&pg_allocator, plans[i].pins)),
				 resources_cell(plans[i].pins));
	return (Datum) 0;
}

/* (instance, during) */
Datum
resched_shared_cpus(PG_FUNCTION_ARGS)
{
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	FitCheck fit = fit_begin(&view, &(BookingSpec){.pin_cpus = true});
	KeyTimeline *kt = fit_read(&fit, instance, span);
	Headroom room = headroom_during(&kt->timeline, span, ASSUME_SETTLED);
	const CpuDevices *cpus = &devices_of(kt)->cpus;
	ResourcesBuilder pool = {.alloc = &pg_allocator};

	/* Unpinned work must run somewhere, so with no CPU free it shares them all. */
	for (int any = 0; any <= 1 && pool.count == 0; any++)
		for (int i = 0; i < cpus->count; i++)
			if (any || headroom_free(&room, cpus->items[i].dimension) >= AMOUNT_ONE)
				pins_add(&pool, (Pin){PIN_CPU, cpus->items[i].ordinal}, AMOUNT_ONE);
	PG_RETURN_TEXT_P(cstring_to_text(pins_cpuset(&pg_allocator, resources_finish(&pool))));
}
