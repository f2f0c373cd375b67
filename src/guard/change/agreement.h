/*
 * agreement.h
 *	  Refusing rows that the session's own queries would count otherwise than the guard does.
 */
#ifndef RESCHED_AGREEMENT_H
#define RESCHED_AGREEMENT_H

#include "tables/derived/derived.h"

/* For the rows that the anchors are part of, or without anchors for all.  "desc" may be NULL. */
extern void require_agreement(const TableDesc *desc, const Anchors *anchors, const ReadView *view);

#endif
