/*
 * span_set.c
 *	  A set of instants, kept as spans.
 */
#include "algo/value/span_set.h"

/* The first span that ends at the instant or later. */
static int
first_reaching(const SpanSet *spans, Instant instant)
{
	int low = 0;
	int high = spans->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (spans->items[middle].end < instant)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void
span_set_add(const Allocator *alloc, SpanSet *spans, Span span)
{
	int first = first_reaching(spans, span.start);
	int after = first;

	for (; after < spans->count && spans->items[after].start <= span.end; after++)
		span = span_hull(span, spans->items[after]);
	spans->items = array_reserve(alloc, spans->items, spans->count, &spans->allocated, sizeof(Span));
	memmove(&spans->items[first + 1], &spans->items[after], (size_t) (spans->count - after) * sizeof(Span));
	spans->items[first] = span;
	spans->count += first + 1 - after;
}

bool
span_set_contains(const SpanSet *spans, Span span)
{
	int at = first_reaching(spans, span.end);

	return at < spans->count && span_contains(spans->items[at], span);
}

SpanSet
span_set_clip(const Allocator *alloc, const SpanSet *spans, Span span, bool inside)
{
	SpanSet parts = {0};

	for (int i = 0; i < spans->count + !inside; i++)
	{
		Span gap = {i == 0 ? INSTANT_MIN : spans->items[i - 1].end,
					i == spans->count ? INSTANT_MAX : spans->items[i].start};
		Span part = span_intersect(span, inside ? spans->items[i] : gap);

		if (!span_is_empty(part))
			span_set_add(alloc, &parts, part);
	}
	return parts;
}
