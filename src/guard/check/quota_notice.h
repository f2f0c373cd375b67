/*
 * quota_notice.h
 *	  Telling whoever writes a quota that it caps a dimension which no instance has.
 */
#ifndef RESCHED_GUARD_CHECK_QUOTA_NOTICE_H
#define RESCHED_GUARD_CHECK_QUOTA_NOTICE_H

#include "guard/change/change.h"
#include "tables/builtin/builtin_rules.h"

extern void notice_unknown_dimensions(const Change *change, const Builtin *builtin);

#endif
