//! Throwaway homes, cleaned environments and ceilings.
