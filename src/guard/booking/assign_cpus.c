/*
 * assign_cpus.c
 *	  Choosing the CPUs of a pinned booking again, as it is moved or resized.
 */
#include "postgres.h"

#include "guard/booking/assign_state.h"
#include "placement/cpu_pick.h"
#include "util/pg_allocator.h"

/* Will its present CPUs do, cut down to the demand? */
static bool
needs_no_other_cpus(const Choice *choice, const Headroom *room, Resources resized)
{
	Amount cpu = resources_amount(choice->booking->demand, "cpu");
	Amount held = pins_total(choice->cpu_pins, PIN_CPU);

	if (cpu == 0 || held == 0)
		return cpu == 0 || choice->cpu_pins.size > 0;
	if (choice->stays && same_amount(choice, "cpu") && same_amount(choice, "ram"))
		return choice->begun || pins_fit(choice, resized, room);
	if (cpu > held || choice->request.policy != NULL)
		return false;
	return pins_fit(choice, resized, room) || (choice->begun && resources_within(resized, choice->cpu_pins));
}

/* A booking that has begun may gain CPUs as it grows and lose them as it shrinks, but not move. */
static bool
would_move(const Choice *choice, Resources chosen)
{
	Resources smaller = pins_total(chosen, PIN_CPU) < pins_total(choice->cpu_pins, PIN_CPU) ? chosen : choice->cpu_pins;

	return pins_common_cpus(chosen, choice->cpu_pins) < pins_common_cpus(smaller, smaller);
}

/* What a running workload has on a node stays there, though its CPUs now reach beyond it. */
static Resources
with_present_memory(const Choice *choice, Resources chosen)
{
	Amount ram =
		amount_min(resources_amount(choice->booking->demand, "ram"), pins_total(choice->cpu_pins, PIN_NUMA_MEMORY));

	if (pins_total(chosen, PIN_NUMA_MEMORY) > 0)
		return chosen;
	return resources_sum(&pg_allocator, chosen, pins_resize_cpus(&pg_allocator, choice->cpu_pins, 0, ram));
}

static Objection
objection_to_cpus(const char *policy)
{
	return (Objection){policy == NULL
						   ? "No cores can be pinned for it."
						   : psprintf("It was booked with the CPU policy \"%s\", which no cores suit.", policy),
					   "See what is possible with resched.cpu_plans(), or set \"pins\" as well."};
}

/* Where capacity is exceeded no CPUs have room, but it can still give some of its own back. */
static bool
pick_among_its_own(const Choice *choice, const CpuSpec *spec, Resources *chosen)
{
	Timeline own = timeline_empty(&pg_allocator, choice->kt->timeline.dimensions, BOUNDED_BY_SUPPLY);
	Headroom room;

	timeline_add(&own, ROLE_SUPPLY, ROW_COMMITTED, SPAN_ALWAYS);
	timeline_hold_all(&own, CLASS_AMOUNT, spec->demand);
	timeline_hold_all(&own, CLASS_PIN, choice->cpu_pins);
	room = headroom_during(&own, choice->booking->span, ASSUME_SETTLED);
	return pick_cpus(choice->kt, &room, spec, chosen);
}

bool
assign_cpus(Choice *choice, const Headroom *room, Resources gpus, Resources *pins)
{
	Resources demand = choice->booking->demand;
	CpuSpec spec = {demand, choice->cpu_pins, gpus, choice->request.policy};
	Resources chosen;

	*pins = choice->cpu_pins;
	if (!inherits_cpus(choice))
		return true;
	*pins = pins_resize_cpus(
		&pg_allocator, choice->cpu_pins, resources_amount(demand, "cpu"), resources_amount(demand, "ram"));
	if (needs_no_other_cpus(choice, room, *pins))
		return true;
	if (pick_cpus(choice->kt, room, &spec, &chosen) && !(choice->begun && would_move(choice, chosen)))
	{
		*pins = choice->begun ? with_present_memory(choice, chosen) : chosen;
		return true;
	}

	/* The guard knows no policy, and would let two shares pile up on one oversold CPU. */
	if ((pins_fit(choice, *pins, room) ||
		 (spec.policy != NULL && pins_total(*pins, PIN_CPU) > pins_total(choice->cpu_pins, PIN_CPU))) &&
		demand_shortfall(&choice->demand, room) == NO_DIMENSION)
		choice->objection = objection_to_cpus(choice->request.policy);
	else if (spec.policy != NULL && pins_total(*pins, PIN_CPU) < pins_total(choice->cpu_pins, PIN_CPU))
	{
		if (pick_among_its_own(choice, &spec, &chosen))
			*pins = with_present_memory(choice, chosen);
		else
			choice->objection = objection_to_cpus(spec.policy);
	}
	return false;
}
