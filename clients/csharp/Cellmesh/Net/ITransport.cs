#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Threading;
    using System.Threading.Tasks;

    /// <summary>Carries whole messages. One read and one write may be under way at once, and disposal ends both.</summary>
    internal interface ITransport : IDisposable
    {
        /// <summary>Connects. It takes no cancellation token: dispose of the transport to give up.</summary>
        Task Open();

        /// <summary>Null when the other side has hung up.</summary>
        Task<byte[]?> Read(int bytesMax, CancellationToken cancel);

        Task Write(byte[] message, CancellationToken cancel);
    }
}
