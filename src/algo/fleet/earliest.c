/*
 * earliest.c
 *	  Finding the first window that fits, in a timeline that is read piecemeal.
 *
 * A booking keeps its cards for its whole window, so enough cards being free
 * at each instant will not do.  We note since when each card has had room; a
 * window can start once the totals and enough of the cards all have.
 */
#include "algo/fleet/earliest.h"

#define HOUR ((int64_t) 3600000000)

/* A window's length changes only at midnight or with the clocks, and no two such moments are closer than this. */
#define CALENDAR_GRAIN (HOUR / 4)

Instant
duration_end(const Duration *duration, Instant start)
{
	if (duration->microseconds == INT64_MAX)
		return INSTANT_MAX;
	if (duration->days != 0 || duration->months != 0)
		return duration->add_calendar(duration, start);
	return instant_shift(start, duration->microseconds);
}

/* How much sooner a later window can end: a day at the end of a month, and two hours with the clocks. */
static int64_t
shortcut_reach(const Duration *duration)
{
	return duration->months != 0 ? 26 * HOUR : duration->days != 0 ? 2 * HOUR : 0;
}

static int64_t
length_from(const Duration *duration, Instant start)
{
	return duration_end(duration, start) - start;
}

/* The first instant after "before", up to "after", from which the length is another. */
static Instant
length_change(const Duration *duration, Instant before, Instant after)
{
	int64_t length = length_from(duration, before);

	while (before + 1 < after)
	{
		Instant middle = before + (after - before) / 2;

		*(length_from(duration, middle) == length ? &before : &after) = middle;
	}
	return after;
}

Instant
duration_next_shortcut(const Duration *duration, Instant start)
{
	Instant end = duration_end(duration, start);

	if (!span_is_bounded((Span){start, end}))
		return INSTANT_MAX;
	for (Instant at = start; at < start + shortcut_reach(duration); at += CALENDAR_GRAIN)
	{
		Instant change;

		if (length_from(duration, at + CALENDAR_GRAIN) >= length_from(duration, at))
			continue;
		change = length_change(duration, at, at + CALENDAR_GRAIN);
		if (duration_end(duration, change) < end)
			return change;
	}
	return INSTANT_MAX;
}

Search
search_begin(const Env *env, const Ask *ask, Cards *cards, Duration duration, Outlook outlook)
{
	Search search = {.ask = ask,
					 .duration = duration,
					 .outlook = outlook,
					 .since = INSTANT_MAX,
					 .candidate = {INSTANT_MAX, INSTANT_MAX}};

	if (cards != NULL && ask_needs_cards(ask, cards))
	{
		search.cards = cards;
		search.card_since = env_alloc(env, cards->count, sizeof(Instant));
		search.card_order = env_alloc(env, cards->count, sizeof(SortItem));
		for (int i = 0; i < cards->count; i++)
			search.card_since[i] = INSTANT_MAX;
	}
	return search;
}

static void
note_room(Instant *since, bool has_room, Instant at)
{
	if (!has_room)
		*since = INSTANT_MAX;
	else if (*since == INSTANT_MAX)
		*since = at;
}

static bool
totals_fit(const Search *search, const Sweep *sweep)
{
	for (int i = 0; i < search->ask->count; i++)
		if (search->ask->holdings[i].amount > sweep_free(sweep, search->ask->holdings[i].dimension, search->outlook))
			return false;
	return true;
}

static void
note_cards(Search *search, const Sweep *sweep)
{
	for (int i = 0; i < search->cards->count; i++)
	{
		Card *card = &search->cards->items[i];

		card->free_share = sweep_free(sweep, card->share_dimension, search->outlook);
		if (card->memory_dimension != NO_DIMENSION)
			card->free_memory = sweep_free(sweep, card->memory_dimension, search->outlook);
		note_room(&search->card_since[i], card_fits(card, &search->ask->cards), sweep->span.start);
	}
}

/* Since when the same cards, enough of them, have had room. */
static Instant
cards_since(const Env *env, const Search *search)
{
	int count = 0;

	for (int i = 0; i < search->cards->count; i++)
		if (search->card_since[i] != INSTANT_MAX)
			search->card_order[count++] = (SortItem){search->card_since[i], i};
	if (search->ask->card_status != CARDS_OK || count < search->ask->cards.count)
		return INSTANT_MAX;
	sort_items(env, search->card_order, count);
	return search->card_order[search->ask->cards.count - 1].key;
}

/* The end of the window that starts here. */
static Instant
end_from(Search *search, Instant start)
{
	if (search->candidate.start != start)
		search->candidate = (Span){start, duration_end(&search->duration, start)};
	return search->candidate.end;
}

static void
note_shortcut(Search *search, Instant start, Instant end)
{
	if (end_from(search, start) > instant_shift(end, shortcut_reach(&search->duration)))
		return;
	do
		start = duration_next_shortcut(&search->duration, start);
	while (start != INSTANT_MAX && duration_end(&search->duration, start) > end);
	if (start != INSTANT_MAX && (span_is_empty(search->shortcut) || start < search->shortcut.start))
		search->shortcut = (Span){start, duration_end(&search->duration, start)};
}

/* The earliest start from which there has been room until "end", or INSTANT_MAX if that is plainly too short. */
static Instant
first_start(Search *search, const Env *env, Instant end)
{
	Instant by_cards;

	if (search->since == INSTANT_MAX ||
		end_from(search, search->since) > instant_shift(end, shortcut_reach(&search->duration)))
		return INSTANT_MAX;
	by_cards = search->cards == NULL ? INSTANT_MIN : cards_since(env, search);
	return by_cards > search->since ? by_cards : search->since;
}

/* A shortcut is taken only once the room has ended for every earlier start. */
bool
search_continue(Search *search, const Timeline *timeline, Span stretch, Span *found)
{
	Sweep sweep = sweep_begin(timeline, stretch);

	while (sweep_next(&sweep))
	{
		Instant start;

		note_room(&search->since, totals_fit(search, &sweep), sweep.span.start);
		if (search->cards != NULL)
			note_cards(search, &sweep);
		start = first_start(search, timeline->env, sweep.span.end);
		if (start > search->shortcut.start && search_finish(search, found))
			return true;
		if (start == INSTANT_MAX)
			continue;
		if (end_from(search, start) <= sweep.span.end)
		{
			*found = search->candidate;
			return true;
		}
		note_shortcut(search, start, sweep.span.end);
	}
	return false;
}

bool
search_finish(const Search *search, Span *found)
{
	*found = search->shortcut;
	return !span_is_empty(search->shortcut);
}
