#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>One connection to a gate, as the game's thread sees it. Nothing here blocks or calls back.</summary>
    internal interface IConnection : IDisposable
    {
        /// <summary>Moves what has come to <paramref name="messages"/>, and says why no more will, if that is so.</summary>
        ClosedException? Take(Queue<(byte[] Bytes, long ArrivalMicros)> messages);

        void Send(byte[] message);

        /// <summary>What the pings say from now on. The first with <c>Welcomed</c> goes at once.</summary>
        void Acknowledge(Receipt receipt);
    }
}
