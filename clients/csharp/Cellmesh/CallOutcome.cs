#nullable enable

namespace Cellmesh
{
    /// <summary>What became of a call that failed.</summary>
    public enum CallOutcome
    {
        /// <summary>It may have run, or may yet.</summary>
        Unknown,

        /// <summary>Its handler ran, and refused or passed on a refusal.</summary>
        Ran,

        /// <summary>It never ran, or was wholly undone, so it is safe to make again.</summary>
        NotRun,
    }
}
