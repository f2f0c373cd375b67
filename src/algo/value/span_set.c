/*
 * span_set.c
 *	  A set of instants, kept as spans.
 */
#include "algo/value/span_set.h"

/* The first span that ends at the instant or later. */
static int
first_reaching(const Spans *spans, Instant instant)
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
spans_add(const Env *env, Spans *spans, Span span)
{
	int first = first_reaching(spans, span.start);
	int after = first;

	for (; after < spans->count && spans->items[after].start <= span.end; after++)
		span = span_hull(span, spans->items[after]);
	spans->items = env_reserve(env, spans->items, spans->count, &spans->room, sizeof(Span));
	memmove(&spans->items[first + 1], &spans->items[after], (size_t) (spans->count - after) * sizeof(Span));
	spans->items[first] = span;
	spans->count += first + 1 - after;
}

bool
spans_contain(const Spans *spans, Span span)
{
	int at = first_reaching(spans, span.end);

	return at < spans->count && span_contains(spans->items[at], span);
}
