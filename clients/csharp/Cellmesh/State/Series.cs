#nullable enable

namespace Cellmesh.State
{
    using System.Collections.Generic;
    using System.IO;
    using Cellmesh.Wire;

    /// <summary>What the frames from one part of one entity have shown. Each series has its own schema and short ids.</summary>
    internal sealed class Series
    {
        public readonly Dictionary<uint, PartState> ByShortId = new Dictionary<uint, PartState>();
        public Schema? Schema;

        /// <summary>The entity that the frames come from, once one of them has shown it.</summary>
        public Replica? Source => SourceState?.Replica;

        private PartState? SourceState => ByShortId.GetValueOrDefault(Frame.SourceShortId);

        public PartState this[uint shortId] =>
            ByShortId.GetValueOrDefault(shortId) ?? throw new InvalidDataException($"short id {shortId} is not in view");

        /// <summary>Looks among the calls of the source's kind.</summary>
        public ExposedCall? FindCall(string name) => SourceState?.Kind.Calls.GetValueOrDefault(name);
    }
}
