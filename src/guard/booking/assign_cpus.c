/*
 * assign_cpus.c
 *	  Choosing the cores of a pinned booking again, as it is moved or resized.
 */
#include "postgres.h"

#include "guard/booking/assign_state.h"
#include "placement/cpu_pick.h"
#include "util/palloc_allocator.h"

/* Will its present cores do, cut down to the demand? */
static bool
needs_no_other_cores(const Choice *choice, const Room *room, Resources resized)
{
	Amount cpu = resources_amount(choice->booking->demand, "cpu");
	Amount held = pins_total(choice->core_pins, PIN_CORE);

	if (cpu == 0 || held == 0)
		return cpu == 0 || choice->core_pins.size > 0;
	if (choice->stays && same_amount(choice, "cpu") && same_amount(choice, "ram"))
		return choice->begun || pins_fit(choice, resized, room);
	if (cpu > held || choice->request.policy != NULL)
		return false;
	return pins_fit(choice, resized, room) || (choice->begun && resources_within(resized, choice->core_pins));
}

/* A booking that has begun may gain cores as it grows and lose them as it shrinks, but not move. */
static bool
would_move(const Choice *choice, Resources chosen)
{
	Resources smaller =
		pins_total(chosen, PIN_CORE) < pins_total(choice->core_pins, PIN_CORE) ? chosen : choice->core_pins;

	return pins_common_cores(chosen, choice->core_pins) < pins_common_cores(smaller, smaller);
}

/* What a running workload has on a node stays there, though its cores now reach beyond it. */
static Resources
with_present_memory(const Choice *choice, Resources chosen)
{
	Amount ram =
		amount_min(resources_amount(choice->booking->demand, "ram"), pins_total(choice->core_pins, PIN_NUMA_MEMORY));

	if (pins_total(chosen, PIN_NUMA_MEMORY) > 0)
		return chosen;
	return resources_sum(&server_env, chosen, pins_resize_cores(&server_env, choice->core_pins, 0, ram));
}

static Objection
objection_to_cores(const char *policy)
{
	return (Objection){policy == NULL
						   ? "No cores can be pinned for it."
						   : psprintf("It was booked with the CPU policy \"%s\", which no cores suit.", policy),
					   "See what is possible with resched.cpu_plans(), or set \"pins\" as well."};
}

/* Where capacity is exceeded no cores have room, but it can still give some of its own back. */
static bool
pick_among_its_own(const Choice *choice, const CoreWish *wish, Resources *chosen)
{
	Timeline own = timeline_empty(&server_env, choice->account->timeline.dimensions, BOUNDED_BY_SUPPLY);
	Room room;

	timeline_add(&own, ROLE_SUPPLY, STANDING_SURE, SPAN_ALWAYS);
	timeline_hold_all(&own, CLASS_AMOUNT, wish->demand);
	timeline_hold_all(&own, CLASS_PIN, choice->core_pins);
	room = room_during(&own, choice->booking->span, OUTLOOK_SETTLED);
	return pick_cores(choice->account, &room, wish, chosen);
}

bool
choose_cores_again(Choice *choice, const Room *room, Resources cards, Resources *pins)
{
	Resources demand = choice->booking->demand;
	CoreWish wish = {demand, choice->core_pins, cards, choice->request.policy};
	Resources chosen;

	*pins = choice->core_pins;
	if (!inherits_cores(choice))
		return true;
	*pins = pins_resize_cores(
		&server_env, choice->core_pins, resources_amount(demand, "cpu"), resources_amount(demand, "ram"));
	if (needs_no_other_cores(choice, room, *pins))
		return true;
	if (pick_cores(choice->account, room, &wish, &chosen) && !(choice->begun && would_move(choice, chosen)))
	{
		*pins = choice->begun ? with_present_memory(choice, chosen) : chosen;
		return true;
	}

	/* The guard knows no policy, and would let two cpu pile up on one oversold core. */
	if (pins_fit(choice, *pins, room) && ask_shortfall(&choice->ask, room) == NO_DIMENSION)
		choice->objection = objection_to_cores(choice->request.policy);
	else if (wish.policy != NULL && pins_total(*pins, PIN_CORE) < pins_total(choice->core_pins, PIN_CORE))
	{
		if (pick_among_its_own(choice, &wish, &chosen))
			*pins = with_present_memory(choice, chosen);
		else
			choice->objection = objection_to_cores(wish.policy);
	}
	return false;
}
