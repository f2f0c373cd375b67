/*
 * assign_gpus.c
 *	  Choosing the GPUs of a booking as it is written.
 */
#include "postgres.h"

#include "guard/booking/assign_state.h"
#include "guard/booking/booking.h"
#include "placement/fit.h"
#include "placement/gpu_pick.h"
#include "util/pg_allocator.h"

static bool
asks_the_same_of_gpus(const Choice *choice)
{
	return same_amount(choice, "gpu") && same_amount(choice, "gpu_mem") && same_models(choice);
}

static Resources
gpus_with_memory(const Choice *choice)
{
	const Booking *booking = choice->booking;

	return pins_with_memory(&pg_allocator,
							choice->gpu_pins,
							&devices_of(choice->kt)->gpus,
							booking->exclusive ? 0 : resources_amount(booking->demand, "gpu_mem"));
}

/* Counts among the GPUs that the booking is pinned to now. */
typedef struct Kept
{
	int fitting;
	int of_other_models;
} Kept;

static Kept
count_kept(const Choice *choice, GpuRequest request)
{
	const Gpus *gpus = &devices_of(choice->kt)->gpus;
	Kept kept = {0};

	request.keep = choice->gpu_pins;
	for (const Gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++)
	{
		if (!gpu_is_kept(gpu, &request))
			continue;
		kept.fitting += gpu_fits(gpu, &request);
		kept.of_other_models += gpu_model_rank(gpu, &request.models) < 0;
	}
	return kept;
}

Resources
accept_brought_gpus(Choice *choice)
{
	if (count_kept(choice, (GpuRequest){.models = choice->booking->models}).of_other_models > 0)
		choice->objection = (Objection){"Its pins name a card of a model that it does not ask for.",
										"Pin other cards, or change \"models\" as well."};
	return gpus_with_memory(choice);
}

/* Was it live here with no GPUs of its own, as when it is older than they are? */
static bool
was_unpinned(const Choice *choice)
{
	return choice->stays && choice->gpu_pins.size == 0 && choice->old->expiry > choice->view.clock &&
		   asks_for_gpus(choice->old) && same_models(choice);
}

static bool
asks_no_more_of_gpus(const Choice *choice)
{
	const Booking *old = choice->old;
	Resources demand = choice->booking->demand;

	return span_contains(old->span, choice->booking->span) &&
		   resources_amount(demand, "gpu") <= resources_amount(old->demand, "gpu") &&
		   resources_amount(demand, "gpu_mem") <= resources_amount(old->demand, "gpu_mem");
}

/* Pins would rewrite its elapsed time, or its demand is one that only a pool allows.  The guard counts it anyway. */
static bool
stays_unpinned(const Choice *choice)
{
	return was_unpinned(choice) && (choice->booking->span.start < history_end() ||
									(choice->demand.gpu_status != GPUS_OK && asks_no_more_of_gpus(choice)));
}

/* Keeping some of its GPUs would break up a group, and on another instance their numbers mean nothing. */
static bool
prefers_its_gpus(const Choice *choice, const GpuRequest *request)
{
	if (choice->begun ||
		(gpu_strategy_is_unset(choice->request.gpu_strategy) && !gpus_have_topology(&devices_of(choice->kt)->gpus)))
		return true;
	return choice->stays && count_kept(choice, *request).fitting == pins_gpu_count(choice->gpu_pins);
}

static bool
keeps_its_gpus(const Choice *choice, const GpuPick *picks, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		kept += gpu_is_kept(&(Gpu){.ordinal = picks[i].ordinal}, &(GpuRequest){.keep = choice->gpu_pins});
	return kept == Min(count, pins_gpu_count(choice->gpu_pins));
}

/* NULL if the strategy finds none. */
static const GpuPick *
pick_by_strategy(const Choice *choice, GpuRequest request)
{
	const char *strategy = choice->request.gpu_strategy;
	const GpuPick *picks =
		prefers_its_gpus(choice, &request) ? choose_gpus_by_strategy(choice->kt, &request, strategy) : NULL;

	if (choice->begun)
		return picks != NULL && keeps_its_gpus(choice, picks, request.count) ? picks : NULL;
	request.keep = NO_RESOURCES;
	return picks != NULL ? picks : choose_gpus_by_strategy(choice->kt, &request, strategy);
}

/* A strategy that the request does not name is only a preference.  "any" are GPUs that fit. */
static bool
choose_among_fitting(Choice *choice, const GpuRequest *request, const GpuPick *any, Resources *pins)
{
	const GpuPick *picks = pick_by_strategy(choice, *request);

	*pins = gpus_pins(&pg_allocator, picks != NULL ? picks : any, request->count);
	if (picks != NULL || gpu_strategy_is_default(choice->request.gpu_strategy))
		return true;
	choice->objection = (Objection){
		psprintf("It was booked with the GPU strategy \"%s\", which finds no cards.", choice->request.gpu_strategy),
		"See what is possible with resched.pick_gpus(), or set \"pins\" as well."};
	return false;
}

static bool
choose_anew(Choice *choice, const Headroom *room, Resources *pins)
{
	Gpus *gpus = &devices_of(choice->kt)->gpus;
	GpuRequest request = choice->demand.gpus;
	const GpuPick *picks;

	request.keep = choice->gpu_pins;
	request.must_keep = choice->begun;
	request.affinity = choice->request.affinity;
	gpus_measure(gpus, room);
	if (choice->begun && count_kept(choice, request).of_other_models > 0)
		choice->objection = (Objection){"It has begun on a card of another model.", "Release it, and book anew."};
	picks = gpus_choose(&pg_allocator, gpus, &request);
	if (picks != NULL)
		return choose_among_fitting(choice, &request, picks, pins);

	/* An unpinned booking may always shrink, even if it then fits on no GPU. */
	if (was_unpinned(choice) && asks_no_more_of_gpus(choice))
		return true;

	/* The same GPUs add least where capacity is already exceeded, and are what a swap frees. */
	request.must_keep = true;
	*pins = gpus_pins(&pg_allocator, gpus_nearest(&pg_allocator, gpus, &request), request.count);
	return false;
}

bool
assign_gpus(Choice *choice, const Headroom *room, Resources *pins)
{
	if (brings_gpus(choice))
	{
		*pins = accept_brought_gpus(choice);
		return true;
	}
	if (choice->stays && asks_the_same_of_gpus(choice) && choice->gpu_pins.size > 0)
	{
		*pins = choice->begun ? choice->gpu_pins : gpus_with_memory(choice);
		if (choice->begun || pins_fit(choice, *pins, room))
			return true;

		/* We cannot spread it as its writer did. */
		if (choice->demand.gpu_status != GPUS_OK)
			return false;
	}
	*pins = NO_RESOURCES;
	return stays_unpinned(choice) || !needs_gpus(&choice->demand, choice->kt) || choose_anew(choice, room, pins);
}
