/*
 * search.c
 *	  Finding the first window that fits, in a timeline that is read piecemeal.
 *
 * A booking keeps its cards for its whole window, so enough cards being free
 * at each instant will not do.  We note since when each card has had room; a
 * window can start once the totals and enough of the cards all have.
 */
#include "core/search.h"

Instant
duration_end(const Duration *duration, Instant start)
{
	if (duration->microseconds == INT64_MAX)
		return INSTANT_MAX;
	if (duration->days != 0 || duration->months != 0)
		return duration->add_calendar(duration, start);
	return instant_shift(start, duration->microseconds);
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

/* Does the window that starts here end in time? */
static bool
ends_by(Search *search, Instant start, Instant end)
{
	if (start == INSTANT_MAX)
		return false;
	if (search->candidate.start != start)
		search->candidate = (Span){start, duration_end(&search->duration, start)};
	return search->candidate.end <= end;
}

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
		if (!ends_by(search, search->since, sweep.span.end))
			continue;
		start = search->cards == NULL ? search->since : cards_since(timeline->env, search);
		if (start <= search->since || ends_by(search, start, sweep.span.end))
		{
			*found = search->candidate;
			return true;
		}
	}
	return false;
}
