/*
 * why_not.c
 *	  Why a unit does not fit a site.
 */
#include "postgres.h"

#include "placement/why_not.h"

/* A copy without its bookings, or without just its maintenance. */
static Account
without_loads(const Account *account, bool only_blocks)
{
	Account copy = *account;

	copy.timeline.entries = palloc(account->timeline.entry_count * sizeof(Entry));
	copy.timeline.entry_count = 0;
	for (int i = 0; i < account->timeline.entry_count; i++)
	{
		const Entry *entry = &account->timeline.entries[i];

		if (entry->role != ROLE_LOAD || (only_blocks && !entry->is_block))
			copy.timeline.entries[copy.timeline.entry_count++] = *entry;
	}
	return copy;
}

static bool
fits(const Survey *survey, Account *account, Span span, Outlook outlook)
{
	Room room = room_during(&account->timeline, span, outlook);

	return survey_place(survey, account, span, &room, palloc(survey->part_count * sizeof(Placement)));
}

bool
can_ever_fit(const Survey *survey, const Site *site)
{
	Account empty = without_loads(site->account, false);
	Sweep sweep = sweep_begin(&empty.timeline, (Span){site->span.start, INSTANT_MAX});

	while (sweep_next(&sweep))
		if (fits(survey, &empty, sweep.span, OUTLOOK_BEST))
			return true;
	return false;
}

/* Are too few of its cards healthy, of an acceptable model, and large enough? */
static bool
lacks_suitable_cards(const Inquiry *part, const Account *account)
{
	const Cards *cards = &account->devices.cards;
	int suitable = 0;

	if (lacks_model(part->wish.exclusive, &part->wish.models, account))
		return true;
	for (int i = 0; part->wish.whole && i < cards->count; i++)
		if (cards->items[i].healthy && card_model_rank(&cards->items[i], &part->wish.models) < 0)
			return true;
	if (!needs_cards(&part->ask, account))
		return false;
	for (int i = 0; i < cards->count; i++)
	{
		Card idle = cards->items[i];

		idle.free_share = AMOUNT_ONE;
		idle.free_memory = idle.memory;
		suitable += card_fits(&idle, &part->ask.cards);
	}
	return suitable < part->ask.cards.count && (suitable < cards->count || cards->count == 0);
}

static bool
is_in_maintenance(const Survey *survey, const Account *account, Span span, Outlook outlook)
{
	Account unblocked;
	bool has_blocks = false;

	for (int i = 0; i < account->timeline.entry_count; i++)
	{
		const Entry *entry = &account->timeline.entries[i];

		if (!entry->is_block || entry->standing == STANDING_REMOVED)
			continue;
		if (entry_amount(&account->timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE)
			return true;
		has_blocks = true;
	}
	if (!has_blocks)
		return false;
	unblocked = without_loads(account, true);
	return fits(survey, &unblocked, span, outlook);
}

static Obstacle
short_dimension(const Ask *ask, const Room *room, int dimension)
{
	Obstacle obstacle = {OBSTACLE_DIMENSION,
						 dimension,
						 room->extremes[dimension].capacity,
						 amount_max(room_free(room, dimension), 0),
						 0};

	for (int i = 0; i < ask->count; i++)
		if (ask->holdings[i].dimension == dimension)
			obstacle.asked = ask->holdings[i].amount;
	return obstacle;
}

/* What others take on the cards beyond their demand can leave too little in all. */
static Obstacle
obstacle_on_cards(const Ask *ask, const Room *room)
{
	for (const Holding *asked = ask->holdings; asked < ask->holdings + ask->count; asked++)
	{
		const Extremes *extremes = &room->extremes[asked->dimension];

		if (asked->amount > extremes->spare)
			return (Obstacle){OBSTACLE_DIMENSION, asked->dimension, extremes->capacity, extremes->spare, asked->amount};
	}
	return (Obstacle){.kind = OBSTACLE_FRAGMENTATION};
}

static bool
fits_unpinned(const Survey *survey, Account *account, Span span, Outlook outlook)
{
	Survey unpinned = *survey;

	unpinned.parts = palloc(survey->part_count * sizeof(Inquiry));
	for (int i = 0; i < survey->part_count; i++)
	{
		unpinned.parts[i] = survey->parts[i];
		unpinned.parts[i].wish.pin_cpus = false;
	}
	return fits(&unpinned, account, span, outlook);
}

static Obstacle
find_obstacle(const Survey *survey, Account *account, Span span, Outlook outlook, const Room *room)
{
	const Ask *ask = &survey->inquiry.ask;
	int dimension = ask_shortfall(ask, room);

	if (dimension == NO_DIMENSION &&
		survey_place(survey, account, span, room, palloc(survey->part_count * sizeof(Placement))))
		return (Obstacle){.kind = OBSTACLE_NONE};
	for (int i = 0; i < survey->part_count; i++)
		if (lacks_suitable_cards(&survey->parts[i], account))
			return (Obstacle){.kind = OBSTACLE_MODEL};
	if (is_in_maintenance(survey, account, span, outlook))
		return (Obstacle){.kind = OBSTACLE_MAINTENANCE};
	if (room_free(room, DIMENSION_OCCUPANCY) < (ask->exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART))
		return (Obstacle){.kind = OBSTACLE_EXCLUSIVE};
	if (dimension != NO_DIMENSION)
		return short_dimension(ask, room, dimension);
	if (survey->job->wish.pin_cpus && fits_unpinned(survey, account, span, outlook))
		return (Obstacle){.kind = OBSTACLE_CORES, .capacity = account->devices.cores.count * AMOUNT_ONE};
	return obstacle_on_cards(ask, room);
}

Obstacle
site_obstacle(const Survey *survey, const Site *site, Outlook outlook)
{
	return find_obstacle(survey, site->account, site->span, outlook, site_room(site, outlook));
}

Obstacle
lasting_obstacle(const Survey *survey, const Site *site)
{
	Account empty = without_loads(site->account, false);
	Room room = room_during(&empty.timeline, site->span, OUTLOOK_SETTLED);

	return find_obstacle(survey, &empty, site->span, OUTLOOK_SETTLED, &room);
}

const char *
obstacle_name(ObstacleKind kind)
{
	static const char *const names[OBSTACLE_KINDS] = {
		[OBSTACLE_NONE] = "none",
		[OBSTACLE_MODEL] = "model",
		[OBSTACLE_MAINTENANCE] = "maintenance",
		[OBSTACLE_EXCLUSIVE] = "exclusive",
		[OBSTACLE_DIMENSION] = "dimension",
		[OBSTACLE_FRAGMENTATION] = "fragmentation",
		[OBSTACLE_CORES] = "cores",
	};

	return names[kind];
}

static const char *
particulars(const Survey *survey, const Obstacle *obstacle)
{
	const Dimensions *dimensions = survey->inquiry.dimensions;

	switch (obstacle->kind)
	{
		case OBSTACLE_MODEL:
			return "too few of its cards are healthy, large enough and of a model asked for";
		case OBSTACLE_MAINTENANCE:
			return "it is blocked during the window";
		case OBSTACLE_EXCLUSIVE:
			return survey->job->wish.exclusive ? "it has other bookings" : "another booking has all of it";
		case OBSTACLE_FRAGMENTATION:
			return "enough is free in all, but not on suitable cards throughout the window";
		case OBSTACLE_CORES:
			return obstacle->capacity == 0 ? "it has no healthy cpu devices to pin"
										   : "enough cpu is free in all, but no cores can be pinned as asked";
		default:
			return psprintf("%s has %s of %s free, and %s is asked",
							dimension_name(dimensions, obstacle->dimension),
							dimension_figure(dimensions, obstacle->dimension, obstacle->free),
							dimension_figure(dimensions, obstacle->dimension, obstacle->capacity),
							dimension_figure(dimensions, obstacle->dimension, obstacle->asked));
	}
}

char *
obstacle_text(const Survey *survey, const Obstacle *obstacle)
{
	return psprintf("%s: %s", obstacle_name(obstacle->kind), particulars(survey, obstacle));
}
