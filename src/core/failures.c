/*
 * failures.c
 *	  What an instance's failed devices take from its totals.
 */
#include "core/failures.h"

void
failures_add_device(const Env *env, Failures *failures, int total, int pin, Amount amount, bool failed)
{
	(failed ? failures->failed : failures->healthy)[total] += amount;
	if (!failed)
		return;
	failures->pins = env_reserve(env, failures->pins, failures->pin_count, &failures->pin_room, sizeof(FailedPin));
	failures->pins[failures->pin_count++] = (FailedPin){pin, total};
}

/* The entry holds nothing, but gives every sweep a step that starts there. */
void
timeline_subtract_failures(Timeline *timeline, const Failures *failures)
{
	timeline->failures = failures;
	timeline_add(timeline, ROLE_SUPPLY, STANDING_SURE, (Span){failures->since, INSTANT_MAX});
}

/* Of the memory that it holds on cards, only a part may have been asked for. */
static void
split_card_memory(const Timeline *timeline, const Entry *entry, Amount *lost)
{
	Amount asked = entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0);
	Amount unasked = entry_amount(timeline, entry, DIMENSION_UNASKED_GPU_MEM, 0);
	Amount held = lost[DIMENSION_GPU_MEM];
	Amount bytes = amount_max((asked + unasked) / AMOUNT_ONE, 1);

	if (unasked == 0)
		return;
	lost[DIMENSION_GPU_MEM] = held / AMOUNT_ONE * (asked / AMOUNT_ONE) / bytes * AMOUNT_ONE;
	lost[DIMENSION_UNASKED_GPU_MEM] = held - lost[DIMENSION_GPU_MEM];
}

/* Adds a negative load beside it. */
static void
discount_load(Timeline *timeline, Entry entry)
{
	const Failures *failures = timeline->failures;
	Amount lost[DEVICE_TOTALS] = {0};
	bool has_lost = false;

	for (const FailedPin *pin = failures->pins; pin < failures->pins + failures->pin_count; pin++)
	{
		lost[pin->total] += entry_amount(timeline, &entry, pin->dimension, 0);
		has_lost |= lost[pin->total] > 0;
	}
	if (!has_lost)
		return;
	split_card_memory(timeline, &entry, lost);
	timeline_add(timeline, ROLE_LOAD, entry.standing, span_intersect(entry.span, (Span){failures->since, INSTANT_MAX}))
		->is_block = entry.is_block;
	for (int i = 0; i < DEVICE_TOTALS; i++)
		if (lost[i] > 0)
			timeline_hold(timeline, i, -amount_min(lost[i], entry_amount(timeline, &entry, i, 0)));
}

/* A load in flight may be counted only as the largest of its versions, so it is left whole. */
void
timeline_discount_failed_loads(Timeline *timeline)
{
	for (int i = 0, count = timeline->entry_count; i < count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		timeline->env->check_cancel();
		if (entry->role == ROLE_LOAD && entry->standing != STANDING_MAYBE &&
			entry->span.end > timeline->failures->since)
			discount_load(timeline, *entry);
	}
}
